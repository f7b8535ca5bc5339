"""Stable WRITEs and COMMIT, judged by strace's record of the daemon.

flush.py PORT EXPORT TRACE ok|failing
"""
import re
import socket
import struct
import sys
import time

port, export, trace, mode = sys.argv[1:]
server = socket.create_connection(("127.0.0.1", int(port)))
replies = server.makefile("rb")


def words(*values):
    return struct.pack(f">{len(values)}I", *values)


def opaque(data):
    return words(len(data)) + data + bytes(-len(data) % 4)


def call(xid, program, procedure, arguments):
    message = xid + words(0, 2, program, 3, procedure, 0, 0, 0, 0) + arguments
    server.sendall(words(0x80000000 + len(message)) + message)
    reply = replies.read(int.from_bytes(replies.read(4), "big") & 0x7FFFFFFF)
    assert reply[:24] == xid + words(1, 0, 0, 0, 0), reply
    return int.from_bytes(reply[24:28], "big"), reply[28:]


def handle_in(answer):
    assert answer[0] == 0, answer
    return opaque(answer[1][4:4 + int.from_bytes(answer[1][:4], "big")])


def steps_before_reply(xid):
    """The writes and flushes that had returned between the call and the start of its reply."""
    for _ in range(100):
        text = open(trace).read()
        if match := re.search(f"recv[^\n]*{xid}(.*?)send[^\n]*{xid}", text, re.S):
            return re.findall(r"(pwrite|f(?:data)?sync)[^\n]*\) += (-?\d)", match[1])
        time.sleep(0.05)
    raise AssertionError(f"no reply to {xid} in the trace")


root = handle_in(call(b"MNT_", 100005, 1, opaque(export.encode())))
file = handle_in(call(b"LOOK", 100003, 3, root + opaque(b"file")))


def write(xid, stable):
    return call(xid, 100003, 7, file + words(0, 0, 4, stable) + opaque(b"data"))


status, before = write(b"UNST", 0)
assert status == 0 and steps_before_reply("UNST") == [("pwrite", "4")]
for xid, send in [("COMM", lambda xid: call(xid, 100003, 21, file + words(0, 0, 0))),
                  ("DATA", lambda xid: write(xid, 1)), ("FILE", lambda xid: write(xid, 2))]:
    status, _ = send(xid.encode())
    steps = steps_before_reply(xid)
    assert steps and steps[-1][0].endswith("sync"), f"{xid} was answered after {steps}"
    assert (status, steps[-1][1]) == ((0, "0") if mode == "ok" else (5, "-1")), (xid, status, steps)
status, after = write(b"NEXT", 0)
assert status == 0 and (after[-8:] == before[-8:]) == (mode == "ok"), "the verifier is wrong"
