"""Gets and uses file handles, with none of the project's code.

handles.py PORT look-up EXPORT PATH...   prints each path's handle, in hex
handles.py PORT read HANDLE...           prints each file's content
"""
import socket
import struct
import sys

MOUNT, MNT = 100005, 1
NFS, LOOKUP, READ = 100003, 3, 6
FATTR3_SIZE = 84

port, action, *arguments = sys.argv[1:]
server = socket.create_connection(("127.0.0.1", int(port)), timeout=30)
replies = server.makefile("rb")


def words(*values):
    return struct.pack(f">{len(values)}I", *values)


def opaque(data):
    return words(len(data)) + data + bytes(-len(data) % 4)


def opaque_at(data):
    return data[4:4 + int.from_bytes(data[:4], "big")]


def call(program, procedure, body):
    """Returns what follows the status, which must be OK."""
    message = words(1, 0, 2, program, 3, procedure, 0, 0, 0, 0) + body
    server.sendall(words(0x80000000 + len(message)) + message)
    reply = replies.read(int.from_bytes(replies.read(4), "big") & 0x7FFFFFFF)
    assert reply[:28] == words(1, 1, 0, 0, 0, 0, 0), reply.hex()
    return reply[28:]


if action == "look-up":
    for path in arguments[1:]:
        handle = opaque_at(call(MOUNT, MNT, opaque(arguments[0].encode())))
        for name in path.split("/"):
            handle = opaque_at(call(NFS, LOOKUP, opaque(handle) + opaque(name.encode())))
        print(handle.hex())
else:
    for text in arguments:
        result = call(NFS, READ, opaque(bytes.fromhex(text)) + words(0, 0, 4096))
        attributes = 4 + (FATTR3_SIZE if result[3] else 0)
        sys.stdout.buffer.write(opaque_at(result[attributes + 8:]))
