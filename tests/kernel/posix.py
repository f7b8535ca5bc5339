"""Does POSIX operations in a directory as several users, and prints what each gave."""

import errno
import os
import socket
import stat
import sys

ROOT, ANN, BOB, EVE = (0, 0, []), (1001, 2001, [3000]), (1002, 2002, [3000]), (1003, 2003, [])


def run(user, code):
    os.setgroups(user[2])
    os.setegid(user[1])
    os.seteuid(user[0])
    try:
        outcome = repr(eval(code))
    except OSError as error:
        outcome = errno.errorcode[error.errno]
    os.seteuid(0)
    print(user[0], code, "->", outcome)


def show(path):
    it = os.lstat(path)
    size = None if stat.S_ISDIR(it.st_mode) else it.st_size
    return stat.filemode(it.st_mode), it.st_nlink, it.st_uid, it.st_gid, size, it.st_rdev


def put(path, text="data", flags=os.O_CREAT, mode=0o666):
    descriptor = os.open(path, os.O_WRONLY | flags, mode)
    try:
        os.write(descriptor, text.encode())
    finally:
        os.close(descriptor)


def get(path):
    """Past the client's cache, so that the server decides."""
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECT)
    try:
        return os.read(descriptor, 100)
    finally:
        os.close(descriptor)


def times(path):
    it = os.lstat(path)
    return [each if each < 10**18 else "now" for each in (it.st_atime_ns, it.st_mtime_ns)]


def while_open(path, action):
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_DIRECT)
    try:
        action()
        os.pwrite(descriptor, b"late", 0)
        return os.pread(descriptor, 100, 0), os.path.exists(path)
    finally:
        os.close(descriptor)


def bind(path):
    with socket.socket(socket.AF_UNIX) as unix:
        unix.bind(path)


def permissions():
    for mode in (0o000, 0o100, 0o400, 0o200, 0o640, 0o660, 0o604, 0o011, 0o666):
        name = f"file-{mode:o}"
        run(ANN, f"put('{name}'), os.chown('{name}', -1, 3000), os.chmod('{name}', {mode:#o})")
        for user in (ANN, BOB, EVE, ROOT):
            run(user, f"get('{name}')")
            run(user, f"put('{name}', 'more', os.O_APPEND)")
            run(user, f"os.truncate('{name}', 6)")
            run(user, f"os.utime('{name}')")
            run(user, f"[os.access('{name}', how, effective_ids=True) for how in (4, 2, 1)]")
    for mode in (0o000, 0o100, 0o400, 0o300, 0o500, 0o750, 0o770, 0o1777):
        name = f"dir-{mode:o}"
        run(ANN, f"os.mkdir('{name}'), put('{name}/a'), os.chown('{name}', -1, 3000)")
        run(ANN, f"os.chmod('{name}', {mode:#o})")
        for user in (EVE, BOB, ANN):
            run(user, f"sorted(os.listdir('{name}'))")
            run(user, f"show('{name}/a')")
            run(user, f"put('{name}/{user[0]}')")
            run(user, f"os.rename('{name}/{user[0]}', '{name}/a')")
            run(user, f"os.unlink('{name}/a')")
            run(ROOT, f"put('{name}/a'), os.chown('{name}/a', 1001, 2001)")


def owners():
    run(ANN, "put('owned')")
    for user in (BOB, ANN, ROOT):
        for code in ("chmod('owned', 0o664)", "chown('owned', -1, 3000)", "utime('owned', (5, 6))",
                     "chown('owned', -1, 2002)", "chown('owned', 1002, -1)"):
            run(user, f"os.{code}, show('owned')")
    for mode in (0o4777, 0o2777, 0o2767, 0o6777):
        for user, code in ((BOB, "put('setid')"), (ANN, "put('setid')"), (ROOT, "put('setid')"),
                           (BOB, "os.truncate('setid', 1)"), (ANN, "os.chown('setid', -1, 2001)"),
                           (ROOT, "os.chown('setid', 1002, -1)")):
            run(ROOT, f"put('setid'), os.chown('setid', 1001, 3000), os.chmod('setid', {mode:#o})")
            run(user, f"{code}, show('setid')")
    run(ROOT, "os.mkdir('shared'), os.chown('shared', 0, 3000), os.chmod('shared', 0o2777)")
    for user in (ANN, EVE):
        name = f"shared/{user[0]}"
        run(user, f"put('{name}', '', mode=0o2755), show('{name}')")
        run(user, f"os.chmod('{name}', 0o2755), show('{name}')")
        run(user, f"os.mkdir('{name}.d'), show('{name}.d')")
        run(user, f"os.symlink('x', '{name}.l'), show('{name}.l')")


OTHERS = """
put('one', '1'), put('two', '2'), os.link('one', 'hard'), show('one')
os.link('one', 'two')
os.rename('one', 'hard'), show('one'), show('hard')
os.rename('two', 'one'), get('one'), show('hard'), os.path.exists('two')
os.symlink('one', 'soft'), os.readlink('soft'), show('soft'), get('soft')
os.link('soft', 'soft2', follow_symlinks=False), show('soft2')
os.symlink('t' * 4095, 'long'), len(os.readlink('long'))
os.symlink('one', 'soft')
os.chown('soft', -1, 3000, follow_symlinks=False), show('soft'), show('one')
os.makedirs('d/e'), os.mkdir('empty'), os.mkdir('other'), show('d')
os.rename('empty', 'd')
os.rename('one', 'd')
os.rename('d', 'one')
os.rename('d', 'd/e/f')
os.rename('d', 'empty'), os.listdir('empty')
os.rename('empty/e', 'other/e'), show('empty'), show('other')
os.rename('missing', 'one')
os.link('other', 'dirlink')
os.rmdir('other')
os.rmdir('one')
os.unlink('other')
os.mkdir('one')
put('n' * 255), show('n' * 255)
put('n' * 256)
put('only', 'x', os.O_CREAT | os.O_EXCL, 0o640), show('only'), times('only')
put('only', 'y', os.O_CREAT | os.O_EXCL)
put('readonly', 'kept', os.O_CREAT | os.O_EXCL, 0o444), get('readonly')
put('only', '', os.O_CREAT | os.O_TRUNC), show('only')
os.utime('only', ns=(1, 999999999123456789)), times('only')
put('only'), times('only')
os.utime('only', (7, 8)), os.truncate('only', 9), times('only'), get('only')
os.truncate('only', 2), os.truncate('only', 5 << 30), show('only'), get('only')[:4]
os.utime('soft', (3, 4), follow_symlinks=False), times('soft')
os.utime('other', (3, 4)), put('other/new'), times('other')
os.mkfifo('fifo', 0o640), os.chmod('fifo', 0o600), show('fifo')
bind('socket'), show('socket')
os.mknod('char', stat.S_IFCHR | 0o600, os.makedev(240, 70000)), show('char')
os.mknod('block', stat.S_IFBLK | 0o600, os.makedev(241, 2)), show('block')
while_open('gone', lambda: os.unlink('gone'))
while_open('over', lambda: os.rename('hard', 'over'))
while_open('shut', lambda: os.chmod('shut', 0))
os.pathconf('.', 'PC_NAME_MAX'), sorted(name for name in os.listdir() if name[0] != '.')
"""

os.chdir(sys.argv[1])
os.umask(0o022)
os.chmod(".", 0o777)
permissions()
owners()
for who in (ANN, ROOT):
    run(who, f"os.mkdir('home-{who[0]}'), os.chdir('home-{who[0]}')")
    for line in OTHERS.strip().splitlines():
        run(who, line)
    os.chdir("..")
