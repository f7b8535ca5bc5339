"""Fails if a call has come to cost over 5% more than is recorded here.   costs.py BINARIES

These are counts, so they do not drift as times do. They are for Debian 12's g++ on x86-64. When a
change lowers one, record that.
"""
import os
import pathlib
import re
import socket
import statistics
import struct
import subprocess
import sys
import tempfile

import instructions

RECORDED = {
    "instructions in the server, on tcp://": 1257,
    "instructions in the client, on tcp://": 1745,
    "instructions in the server, on iwarp://": 2606,
    "instructions in the client, on iwarp://": 3415,
    "system calls for a warm GETATTR": 12,
}
GETATTRS = 500


def call(stream, program, procedure, *opaques):
    """Returns the results that follow a status of 0."""
    body = struct.pack(">10I", 1, 0, 2, program, 3, procedure, 0, 0, 0, 0) + b"".join(opaques)
    stream.sendall(struct.pack(">I", 0x80000000 | len(body)) + body)
    size = int.from_bytes(stream.recv(4, socket.MSG_WAITALL), "big") & 0x7FFFFFFF
    reply = stream.recv(size, socket.MSG_WAITALL)
    assert reply[8:28] == bytes(20), "a call failed"
    return reply[28:]


def opaque(data):
    return struct.pack(">I", len(data)) + data + bytes(-len(data) % 4)


def handle_in(results):
    return opaque(results[4:4 + int.from_bytes(results[:4], "big")])


def system_calls(programs, folder):
    """Of all the daemon's threads, from one reply to the next, one call at a time. The median."""
    (folder / "export").mkdir()
    (folder / "export/file").touch()
    traced = ["strace", "-f", "-I", "1", "-o", folder / "trace", programs / "rdmarpcd",
              "--listen", "tcp://127.0.0.1:0", "--export", folder / "export",
              "--state-dir", folder / "state"]
    with subprocess.Popen(instructions.on_one_core(traced), stderr=subprocess.PIPE, text=True,
                          env=dict(os.environ, RUNTIME_DIRECTORY=str(folder)),
                          start_new_session=True) as daemon:
        try:
            port = next(line.split(":")[-1] for line in daemon.stderr if "listening on" in line)
            with socket.create_connection(("127.0.0.1", int(port))) as stream:
                root = handle_in(call(stream, 100005, 1, opaque(bytes(folder / "export"))))
                file = handle_in(call(stream, 100003, 3, root, opaque(b"file")))
                for _ in range(GETATTRS):
                    call(stream, 100003, 1, file)
        finally:
            os.killpg(daemon.pid, 15)
            daemon.stderr.read()
    names = re.findall(r"^\d+ +(\w+)\(", (folder / "trace").read_text(), re.MULTILINE)
    replies = [index for index, name in enumerate(names) if name in ("sendto", "sendmsg")]
    assert len(replies) > GETATTRS * 0.9, "the trace lacks the replies"
    return statistics.median_low(after - before for before, after in zip(replies, replies[1:]))


binaries = pathlib.Path(sys.argv[1]).resolve()
measured = {f"instructions in the {end}, on {scheme}://": count
            for scheme, ends in instructions.on_each_scheme(binaries).items()
            for end, count in ends.items()}
with tempfile.TemporaryDirectory() as scratch:
    measured["system calls for a warm GETATTR"] = system_calls(binaries, pathlib.Path(scratch))
risen = [name for name, count in RECORDED.items() if measured[name] > 1.05 * count]
for name, count in RECORDED.items():
    print(f"{measured[name]:5} {name}; {count} is recorded{': TOO MANY' * (name in risen)}")
sys.exit(1 if risen else 0)
