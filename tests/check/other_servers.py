"""Runs `rdmarpc check` on servers that are wrong, unusual, or hostile.

usage: other_servers.py RDMARPC PORT EXPORT [CHECK]...
It needs a sound server on iwarp://127.0.0.1:PORT. Given checks, it only garbles their replies.
"""
import asyncio
import json
import os
import random
import re
import signal
import sys

from faults import FAULTS
from liberties import LIBERTIES
from relay import Behaviour, Relay

RDMARPC, PORT, EXPORT, *GARBLED = sys.argv[1:]
# The faults that only a wait can show. Others get a timeout that no busy machine reaches.
WAITED_FOR = {"huge-read-chunk", "unreadable-chunk"}


async def run_check(behaviour, names=(), timeout=30, started=None, parent=EXPORT):
    """Returns the exit status, the report and the errors."""
    # The first connection is the one that makes and removes the directory.
    async with Relay(behaviour, PORT, spared=1).listening() as port:
        process = await asyncio.create_subprocess_exec(
            RDMARPC, "check", f"iwarp://127.0.0.1:{port}{parent}?crc=off", "--faults", "--json",
            f"--timeout={timeout}", *(f"--only={name}" for name in names),
            stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.PIPE)
        if started:
            started(process)
        output, errors = await asyncio.wait_for(process.communicate(), 120)
    return process.returncode, json.loads(output or "{}"), errors.decode()


def names_with(result, report):
    return {check["name"] for check in report["checks"] if check["result"] == result}


async def fault_is_found(behaviour, name, pattern):
    status, report, errors = await run_check(behaviour(), [name], 3 if name in WAITED_FOR else 30)
    assert status == 1 and report, (behaviour, name, status, report.get("checks"), errors)
    check, = report["checks"]
    found = f"{check.get('failure')}: {check['seen']}"
    assert re.match(pattern, found), (behaviour, name, found)


async def liberty_is_no_failure(behaviour, skipped, names):
    status, report, errors = await run_check(behaviour(), names)
    others = [check for check in report.get("checks", []) if check["result"] != "pass"]
    assert status == 0 and names_with("skipped", report) == skipped, (behaviour, others, errors)


async def lost_connections_spoil_no_other_check(names):
    class DropsSymlinks(Behaviour):
        def call(self, link, call):
            if call.is_nfs(10):
                raise ConnectionError

    status, report, _ = await run_check(DropsSymlinks(), names)
    assert status == 1 and names_with("fail", report) == {"symlink", "readlink"}, report
    assert not names_with("skipped", report), report


async def garbage_is_reported(names, seed):
    class Garbles(Behaviour):
        dice = random.Random(seed)

        def reply(self, link, call, reply):
            if link.number > 2:  # After the one that finds the program.
                raw = bytearray(bytes(reply))
                raw[self.dice.randrange(len(raw))] = self.dice.choice(b"\0\1\x1b\xff")
                reply.dropped = True
                link.client.send(raw[:self.dice.choice([len(raw)] * 20 + [3, 18, 40])])

    status, report, errors = await run_check(Garbles(), names, timeout=3)
    assert status == 1 and len(report["checks"]) == len(names), (seed, status, errors)
    assert all(check["seen"].isprintable() for check in report["checks"]), report


async def hung_server_ends_the_run():
    class Hangs(Behaviour):
        def call(self, link, call):
            if call.reads and call.is_nfs(7):
                link.relay.hung = True

    parent = f"{EXPORT}/hung"
    os.mkdir(parent)
    status, report, errors = await run_check(Hangs(), timeout=3, parent=parent)
    assert status == 1 and names_with("fail", report) == {"read-chunk"}, report
    assert report["checks"][-1]["seen"] == "the server no longer answers" and not report["bench"]
    left, = os.listdir(parent)
    assert f'"{parent}/{left}" may be left on the server' in errors, errors


async def signal_removes_the_directory(number):
    class Signals(Behaviour):
        def started(self, process):
            self.process = process

        def call(self, link, call):
            if call.reads and call.is_nfs(7):
                own, = os.listdir(parent)
                assert os.listdir(f"{parent}/{own}")
                call.dropped = True
                self.process.send_signal(number)

    parent = f"{EXPORT}/{number.name}"
    os.mkdir(parent)
    behaviour = Signals()
    status, _, errors = await run_check(behaviour, [], 600, behaviour.started, parent)
    assert status == -number and not os.listdir(parent), (status, errors)


async def all_but_garbage():
    # The relay itself must spoil nothing.
    status, report, errors = await run_check(Behaviour())
    names = [check["name"] for check in report["checks"]]
    assert status == 0 and names_with("pass", report) == set(names), (report, errors)
    assert {name for _, name, _ in FAULTS} == set(names), "every check needs a fault"
    return [hung_server_ends_the_run(), lost_connections_spoil_no_other_check(names),
            *(signal_removes_the_directory(number) for number in (signal.SIGINT, signal.SIGTERM)),
            *(liberty_is_no_failure(*liberty, names) for liberty in LIBERTIES),
            *(fault_is_found(*fault) for fault in reversed(FAULTS))]


async def main():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A parent may have it ignored.
    turns = asyncio.Semaphore(4)

    async def in_turn(test):
        async with turns:
            await test

    garbage = (garbage_is_reported(GARBLED, seed) for seed in (1, 2))
    tests = list(garbage) if GARBLED else await all_but_garbage()
    ends = await asyncio.gather(*map(in_turn, tests), return_exceptions=True)
    failures = [end for end in ends if end]
    assert not failures, "\n".join(map(repr, failures))
    assert not [name for name in os.listdir(EXPORT) if name.startswith(".")], os.listdir(EXPORT)
    print(f"{len(tests)} other servers were judged rightly")


asyncio.run(main())
