"""A peer on iwarp:// that sends one call, and then neither reads nor answers.

stall.py PORT write|read|delay BYTES
"""
import socket
import struct
import sys
import time

port, kind, size = int(sys.argv[1]), sys.argv[2], int(sys.argv[3])


def words(*values):
    return struct.pack(f">{len(values)}I", *values)


def call(procedure):
    return words(1, 0, 2, 0x20524D41, 1, procedure, 0, 0, 0, 0)


if kind == "write":
    reads = b"".join(words(1, 52, 7, size // 16, 0, 0) for _ in range(16))
    message = reads + words(0, 0, 0) + call(3) + words(0, 0, size, 0)
elif kind == "read":
    message = words(0, 1, 1, 7, size, 0, 0, 0, 0) + call(2) + words(0, 0, size)
else:
    message = words(0, 0, 0) + call(5) + words(60000)
send = b"\x41\x43" + words(0, 0, 1, 0) + words(1, 1, 8, 0) + message

server = socket.create_connection(("127.0.0.1", port))
server.sendall(b"MPA ID Req Frame" + bytes.fromhex("10 02 0004 0002 0000"))  # IRD 2.
server.recv(100)
server.sendall(struct.pack(">H", len(send)) + send + words(0))
time.sleep(120)
