"""Just enough of MOUNT and NFS version 3 on TCP to keep handles and to time single calls."""
import os
import socket
import struct

STALE = 70
JUKEBOX = 10008


def opaque(data):
    return struct.pack(">I", len(data)) + data + bytes(-len(data) % 4)


class NfsError(Exception):
    @property
    def status(self):
        return self.args[0]


class Server:
    def __init__(self, url, uid=os.getuid(), gid=os.getgid()):
        host, port = url.removeprefix("tcp://").rsplit(":", 1)
        self.stream = socket.create_connection((host, int(port)), timeout=300)
        self.credentials = opaque(struct.pack(">5I", 0, 0, uid, gid, 0))
        self.xid = int.from_bytes(os.urandom(3), "big")

    def receive(self, size):
        data = b""
        while len(data) < size:
            piece = self.stream.recv(size - len(data))
            assert piece, "the server has closed the connection"
            data += piece
        return data

    def raw(self, program, version, procedure, args):
        self.xid += 1
        body = (struct.pack(">7I", self.xid, 0, 2, program, version, procedure, 1)
                + self.credentials + bytes(8) + args)
        self.stream.sendall(struct.pack(">I", 0x80000000 | len(body)) + body)
        reply = self.receive(int.from_bytes(self.receive(4), "big") & 0x7FFFFFFF)
        assert reply[8:24] == bytes(16), "the call was rejected"
        return reply[24:]

    def call(self, procedure, *opaques, rest=b"", program=100003):
        """Returns the results that follow a status of 0."""
        results = self.raw(program, 3, procedure, b"".join(map(opaque, opaques)) + rest)
        if results[:4] != bytes(4):
            raise NfsError(int.from_bytes(results[:4], "big"))
        return results[4:]

    @staticmethod
    def first_opaque(results):
        return results[4:4 + int.from_bytes(results[:4], "big")]

    def mount(self, path):
        return self.first_opaque(self.call(1, os.fsencode(path), program=100005))

    def find(self, handle, path):
        for name in os.fsencode(path).split(b"/"):
            handle = self.first_opaque(self.call(3, handle, name))
        return handle

    def status(self, handle):
        """Of GETATTR."""
        try:
            self.call(1, handle)
        except NfsError as error:
            return error.status
        return 0

    def file_id(self, handle):
        return self.call(1, handle)[52:60]

    def read(self, handle):
        return self.first_opaque(self.call(6, handle, rest=struct.pack(">QI", 0, 4096))[96:])

    def remove(self, directory, name):
        self.call(12, directory, name)

    def link(self, handle, directory, name):
        self.call(15, handle, directory, name)
