#!/usr/bin/python3
"""refusing_relay.py PORT PROGRAM

Passes calls on to the server at PORT, but lacks one RPC program. It prints its own port, on ::1.
"""
import socket
import struct
import sys

PROG_UNAVAIL = 1


def receive(stream):
    mark = stream.recv(4, socket.MSG_WAITALL)
    return mark and stream.recv(int.from_bytes(mark, "big") & 0x7FFFFFFF, socket.MSG_WAITALL)


def send(stream, record):
    stream.sendall(struct.pack(">I", 0x80000000 | len(record)) + record)


def relay(client, server):
    while call := receive(client):
        if int.from_bytes(call[12:16], "big") == int(sys.argv[2]):
            send(client, call[:4] + struct.pack(">5I", 1, 0, 0, 0, PROG_UNAVAIL))
        else:
            send(server, call)
            send(client, receive(server))


listener = socket.create_server(("::1", 0), family=socket.AF_INET6)
print(listener.getsockname()[1], flush=True)
while True:
    with listener.accept()[0] as near, socket.create_connection(("127.0.0.1", sys.argv[1])) as far:
        relay(near, far)
