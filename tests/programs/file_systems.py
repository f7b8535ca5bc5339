"""The steps of file_systems.sh that keep handles.   file_systems.py STEP URL EXPORT NOTES"""
import os
import pathlib
import pickle
import struct
import sys
import time

sys.path.insert(0, str(pathlib.Path(__file__).parent.parent / "support"))
import nfs3  # noqa: E402

step, url, top, notes = sys.argv[1], sys.argv[2], *map(pathlib.Path, sys.argv[3:])
server = nfs3.Server(url)
root = server.mount(top)


def names():
    """Each of these files holds its own name."""
    return sorted(str(path.relative_to(top)) for path in top.glob("*/own-*"))


def content_of(handle):
    try:
        return server.read(handle).decode()
    except nfs3.NfsError as error:
        assert error.status == nfs3.STALE, error
        return None


def note_handles():
    handles = {name: server.find(root, name) for name in names()}
    assert len(handles) >= 40
    assert len({server.file_id(handle) for handle in handles.values()}) == len(handles)
    for name, handle in handles.items():
        assert content_of(handle) == name
    notes.write_bytes(pickle.dumps(handles))


def check_handles(must_last):
    for name in reversed(names()):  # So that numbers that are only counted go to other files.
        server.find(root, name)
    for name, handle in pickle.loads(notes.read_bytes()).items():
        found = content_of(handle)
        assert found == (name if must_last else None), f"the handle of {name} gave {found}"


def check_replacement():
    (top / "replaced").write_text("old")
    old = server.find(root, "replaced")
    server.remove(root, b"replaced")
    (top / "replaced").write_text("new")
    assert content_of(server.find(root, "replaced")) == "new"
    assert content_of(old) is None


def check_links():
    (top / "first").write_text("linked")
    first = server.find(root, "first")
    server.link(first, root, b"second")
    assert content_of(server.find(root, "second")) == content_of(first) == "linked"
    server.remove(root, b"second")
    assert content_of(first) == "linked"


def check_open_file_goes():
    (top / "box").mkdir()
    (top / "box/file").touch()
    box = server.find(root, "box")
    file = server.find(box, "file")
    server.call(7, file, rest=struct.pack(">QII", 0, 4, 0) + nfs3.opaque(b"data"))
    server.read(file)
    server.read(file)
    server.remove(box, b"file")
    for _ in range(100):  # FUSE hears of a close a moment later. The daemon keeps files for 2 s.
        if not os.listdir(top / "box"):
            return
        time.sleep(0.01)
    raise AssertionError(f"{os.listdir(top / 'box')} is left")


def check_largest_file():
    largest, = struct.unpack(">Q", server.call(19, root)[116:124])
    with open(top / "first", "rb") as file:
        file.seek(largest)
        if largest < 2**63 - 1:
            try:
                file.seek(largest + 1)
            except OSError:
                return
            raise AssertionError(f"files can be larger than {largest}")


if step == "note":
    note_handles()
    for check in check_links, check_open_file_goes:
        check()
elif step == "limits":
    check_largest_file()
elif step == "replace":
    check_replacement()
else:
    check_handles(must_last={"lasting": True, "stale": False}[step])
