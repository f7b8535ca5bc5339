"""Makes the files that nfs_load works on.   nfs_files.py EXPORT USER"""
import array
import os
import pathlib
import sys


def stamped(start, size):
    return array.array("Q", range(start, start + size, 8)).tobytes()


top, user = pathlib.Path(sys.argv[1]), int(sys.argv[2])
(top / "many").mkdir(parents=True)
for number in range(20_000):
    (top / "many" / str(number)).write_bytes(stamped(4096 * number, 4096))
for name in ["large", "written"]:
    (top / name).write_bytes(stamped(0, 16 << 20))
for path in [top, *top.rglob("*")]:
    os.chown(path, user, user)
os.sync()
