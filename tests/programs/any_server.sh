#!/usr/bin/env bash
# The library, the examples, cp and bench, against a directory of any NFS server that lets root be
# root.   any_server.sh BINARIES URL/path[?SETTINGS]
source "$(dirname "$0")/../support/lib.sh"
query=${2#"${2%%\?*}"}
top=${2%%\?*}/any-$$
examples=$(readlink -f "$support/../../docs/examples")
cd "$scratch"
rdmarpc mkdir "$top$query"

RDMARPC_TEST_EXPORT=$top$query passes "$bin/rdmarpc_tests" '[any-server]'

mkdir -p tree/{many,deep/er}
for number in {1..40}; do echo "$number" >"tree/many/$number"; done
cp "$(random_file 90001)" tree/deep/data
ln tree/deep/data tree/second
ln -s deep/data tree/link
chown -h 1234:5678 tree/{link,second,deep}
chmod 4750 tree/second
chmod 555 tree/deep
touch -d '2001-02-03 04:05:06.789' tree/{many/7,deep/er,many}
described() { (cd "$1" && find . -printf '%p %y %m %U %G %n %l' \( -type l -o -printf ' %T@' \) -printf '\n' | sort); }
# With its host listed twice, the server counts as two.
host=${top#*//}
twice=${top/\/\//\/\/${host%%/*},}
rdmarpc cp -rp tree "$twice$query"
rdmarpc cp -rp "$twice/tree$query" back
diff -r --no-dereference tree back
diff <(described tree) <(described back)

file_id() { rdmarpc stat --json "$top/tree/$1$query" | jq .file_id; }
kept=$(file_id many/1)
echo 'new content' >tree/many/2
rdmarpc cp -rpu tree "$top$query"
[[ $(file_id many/1) == "$kept" ]] || fail "-u copied a file that had not changed"
rdmarpc cp -rpu "$top/tree/.$query" back
diff -r --no-dereference tree back
diff <(described tree) <(described back)

python_loader() { LD_LIBRARY_PATH=$bin/../nfs /usr/bin/python3 "$examples/loader.py" "$@"; }
(cd tree && find . -type f) >paths
for loader in "$bin/loader" "$bin/c_loader" python_loader; do
  expect 0 "^42 files, $(cd tree && xargs cat <../paths | wc -c) bytes\$" "$loader" "$top/tree$query" <paths
done

for flags in '--op stat' '--op create' '--op read --files 20' '--op write --files 20 --threads 2'; do
  # shellcheck disable=SC2086  # They are several words.
  expect_json '.calls > 0' rdmarpc bench "$top$query" $flags --depth 4 --seconds 0.1 --json
done
expect_json '.bytes_per_s > 0' rdmarpc bench "$top/tree/second$query" --size 32KiB --seconds 0.1 --json
rdmarpc rm -r "$top$query"
