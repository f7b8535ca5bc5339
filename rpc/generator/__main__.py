"""Turns NAME.x into NAME.h, by rpcgen, and NAME.rdmarpc.h, a typed client and server."""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from binding import bound_reply, check_types, mark_bulk
from model import Unsupported
from stubs import Stubs
from syntax import Parser

MAX_REPLY_BYTES = 1 << 30


def reply_bound(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"(\w+)=([0-9]+)", text)
    if not match or int(match[2]) > MAX_REPLY_BYTES:
        raise argparse.ArgumentTypeError(f"{text!r} is not PROCEDURE=BYTES, of at most 1 GiB")
    return match[1], int(match[2])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="rdmarpc-generator", description=__doc__)
    parser.add_argument("source", type=Path, metavar="NAME.x")
    parser.add_argument("--output", type=Path, default=Path(), metavar="FOLDER")
    parser.add_argument("--bulk", nargs="*", default=[], metavar="TYPE.FIELD")
    parser.add_argument(
        "--max-reply", nargs="*", default=[], type=reply_bound, metavar="PROCEDURE=BYTES"
    )
    parser.add_argument("--rpcgen", default="rpcgen", metavar="PROGRAM")
    parser.add_argument("--depfile", help="for make: where to list the files that NAME.x includes")
    return parser.parse_args()


def run(*command: str | Path) -> str:
    """The tool's own errors, which give the line, go to standard error."""
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return output.decode(errors="surrogateescape")


def generate(arguments: argparse.Namespace) -> None:
    source, stem = arguments.source, arguments.source.stem
    typed_header = arguments.output / f"{stem}.rdmarpc.h"
    arguments.output.mkdir(parents=True, exist_ok=True)
    depend = ["-MMD", "-MF", arguments.depfile, "-MQ", typed_header] if arguments.depfile else []
    specification = Parser(run("cpp", "-w", "-DRPC_HDR", *depend, source)).parse()
    check_types(specification)
    for path in arguments.bulk:
        mark_bulk(specification, path, str(source))
    for name, size in arguments.max_reply:
        bound_reply(specification, name, size, str(source))
    typed = Stubs(specification, stem).header()

    # rpcgen refuses to overwrite, and names the header's guard after its output.
    with tempfile.TemporaryDirectory(dir=arguments.output) as scratch:
        run(arguments.rpcgen, "-h", "-o", Path(scratch, f"{stem}.h"), source)
        Path(scratch, f"{stem}.h").replace(arguments.output / f"{stem}.h")
    typed_header.write_text(typed, encoding="utf-8")


def main() -> int:
    arguments = parse_arguments()
    try:
        generate(arguments)
    except Unsupported as error:
        print(error, file=sys.stderr)
    except subprocess.CalledProcessError as error:
        print(f"{arguments.source}: error: {error.cmd[0]} failed", file=sys.stderr)
    except OSError as error:
        print(f"{arguments.source}: error: {error}", file=sys.stderr)
    else:
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(main())
