"""Turns NAME.x into NAME.h, by rpcgen, and NAME.rdmarpc.h, a typed client and server."""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from binding import bound_replies, check_types, mark_bulk
from c_header import AUTH_SYS_HEADER, AUTH_SYS_STAND_IN, for_both_languages
from model import Specification, Unsupported
from stubs import Stubs
from syntax import Parser

UNITS = {"": 1, "B": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}


def reply_bound(text: str) -> tuple[str, int]:
    match = re.fullmatch(rf"(\w+)=([0-9]+)({'|'.join(UNITS)})", text)
    if not match or (size := int(match[2]) * UNITS[match[3]]) > UNITS["GiB"]:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not PROCEDURE=BYTES or default=BYTES, such as 512, 64KiB or 1MiB, "
            "of at most 1 GiB"
        )
    return match[1], size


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
    bound_replies(specification, dict(arguments.max_reply), str(source))
    typed = Stubs(specification, stem).header()
    write_c_header(arguments, specification)
    typed_header.write_text(typed, encoding="utf-8")


def write_c_header(arguments: argparse.Namespace, specification: Specification) -> None:
    name = f"{arguments.source.stem}.h"
    style = ["-N"] if any(len(each.arguments) > 1 for each in specification.procedures()) else []
    # rpcgen refuses to overwrite, and names the header's guard after its output.
    with tempfile.TemporaryDirectory(dir=arguments.output) as scratch:
        run(arguments.rpcgen, *style, "-h", "-o", Path(scratch, name), arguments.source)
        header = Path(scratch, name).read_text(encoding="latin-1")  # Any bytes come through.
    header = for_both_languages(header, specification)
    (arguments.output / name).write_text(header, encoding="latin-1")
    if f"<{AUTH_SYS_HEADER}>" in header:
        stand_in = arguments.output / AUTH_SYS_HEADER
        stand_in.parent.mkdir(exist_ok=True)
        stand_in.write_text(AUTH_SYS_STAND_IN, encoding="ascii")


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
