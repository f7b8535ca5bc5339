"""Locks a file with fcntl().   locker.py try FILE | locker.py hold FILE MARK

"hold" waits for the lock and makes MARK. Once that is removed, it writes under the lock and ends.
"""
import fcntl
import os
import sys
import time

file = os.open(sys.argv[2], os.O_RDWR | os.O_CREAT | os.O_SYNC)
if sys.argv[1] == "try":
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, 5)
        print("free")
    except BlockingIOError:
        print("taken")
    sys.exit()

fcntl.lockf(file, fcntl.LOCK_EX, 10)
os.close(os.open(sys.argv[3], os.O_CREAT))
for _ in range(3000):
    if not os.path.exists(sys.argv[3]):
        os.write(file, b"held")
        sys.exit()
    time.sleep(0.1)
sys.exit("nobody has removed the mark")
