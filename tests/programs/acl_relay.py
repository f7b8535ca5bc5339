#!/usr/bin/python3
"""acl_relay.py PORT DIRECTORY [--no-mount]

Adds NFS_ACL to the server of DIRECTORY, and prints its own port on ::1. With --no-mount it refuses
MOUNT, as the NFS port of Linux's nfsd does.
"""
import os
import pathlib
import socket
import struct
import sys

NFS, MOUNT, NFS_ACL = 100003, 100005, 100227
PROG_UNAVAIL = 1
GETATTR = GETACL = 1
SETACL = 2
ATTRIBUTE = "system.posix_acl_access"


def words(*values):
    return struct.pack(f">{len(values)}I", *values)


def receive(stream):
    mark = stream.recv(4, socket.MSG_WAITALL)
    return mark and stream.recv(int.from_bytes(mark, "big") & 0x7FFFFFFF, socket.MSG_WAITALL)


def send(stream, record):
    stream.sendall(words(0x80000000 | len(record)) + record)


def after_opaque(data, offset):
    return offset + 4 + (struct.unpack_from(">I", data, offset)[0] + 3) // 4 * 4


def entries_of(path):
    if ATTRIBUTE in os.listxattr(path):
        stored = struct.iter_unpack("<HHI", os.getxattr(path, ATTRIBUTE)[4:])
        return [(tag, who, bits) for tag, bits, who in stored]
    mode = path.stat().st_mode
    return [(1, 0, mode >> 6 & 7), (4, 0, mode >> 3 & 7), (16, 0, mode >> 3 & 7), (32, 0, mode & 7)]


def answer(call, number, server):
    if number == 0:
        return b""
    handle = after_opaque(call, after_opaque(call, 28) + 4)
    rest = after_opaque(call, handle)
    send(server, call[:12] + words(NFS, 3, GETATTR) + call[24:rest])
    inode, = struct.unpack_from(">Q", receive(server), 80)
    top = pathlib.Path(sys.argv[2])
    path = next((p for p in [top, *top.rglob("*")] if p.lstat().st_ino == inode), None)
    if path is None:
        return words(70, 0)
    if number == GETACL:
        entries = entries_of(path)
        return words(0, 0, 3, len(entries), len(entries), *sum(entries, ()), 0, 0)
    entries = list(struct.iter_unpack(">III", call[rest + 12:-8]))
    if len(entries) == 4 and entries[1][2] == entries[2][2]:
        del entries[2]
    stored = b"".join(struct.pack("<HHI", tag, bits, who) for tag, who, bits in entries)
    os.setxattr(path, ATTRIBUTE, struct.pack("<I", 2) + stored)
    return words(0, 0)


def relay(client, server):
    while call := receive(client):
        program, _, number = struct.unpack_from(">III", call, 12)
        if program == NFS_ACL:
            send(client, call[:4] + words(1, 0, 0, 0, 0) + answer(call, number, server))
        elif program == MOUNT and "--no-mount" in sys.argv:
            send(client, call[:4] + words(1, 0, 0, 0, PROG_UNAVAIL))
        else:
            send(server, call)
            send(client, receive(server))


listener = socket.create_server(("::1", 0), family=socket.AF_INET6)
print(listener.getsockname()[1], flush=True)
while True:
    with listener.accept()[0] as near, socket.create_connection(("127.0.0.1", sys.argv[1])) as far:
        relay(near, far)
