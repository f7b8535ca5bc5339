"""Reads the files that standard input names, in forked workers.   python3 loader.py URL <PATHS"""
import ctypes as c
import functools
import multiprocessing
import os
import sys

BATCH, MOST_FILE_BYTES, READ_FILE = 64, 96 << 10, 1


class Error(c.Structure):
    _fields_ = [("numbers", c.c_uint32 * 6), ("message", c.c_char * 256)]


class Op(c.Structure):
    _fields_ = [("opcode", c.c_uint32), ("flags", c.c_uint32), ("tag", c.c_uint64),
                ("path", c.c_char_p), ("other", c.c_char_p), ("file", c.c_void_p),
                ("offset", c.c_uint64), ("buffer", c.c_void_p), ("size", c.c_size_t),
                ("pieces", c.c_void_p), ("piece_count", c.c_size_t), ("stat", c.c_void_p),
                ("mode", c.c_uint32), ("timeout_ms", c.c_uint32), ("reserved", c.c_uint64 * 2)]


class Done(c.Structure):
    _fields_ = [("tag", c.c_uint64), ("result", c.c_int64), ("file", c.c_void_p),
                ("entries", c.c_void_p), ("stat", c.c_uint64 * 8), ("error", Error)]


library = c.CDLL("librdmarpc-nfs.so.1")
library.rdmarpc_nfs_mount.restype = c.c_void_p
memory = c.create_string_buffer(BATCH * MOST_FILE_BYTES)


@functools.cache
def mount() -> c.c_void_p:
    """A mount does not cross fork(), so each worker makes its own when it first needs one."""
    error = Error()
    nfs = c.c_void_p(library.rdmarpc_nfs_mount(os.fsencode(sys.argv[1]), None, c.byref(error)))
    if not nfs:
        raise OSError(os.fsdecode(error.message))
    library.rdmarpc_nfs_register(nfs, memory, c.c_size_t(c.sizeof(memory)))
    return nfs


def load(paths: list[bytes]) -> list[bytes]:
    count, error = len(paths), Error()
    ops = (Op * count)(*(Op(opcode=READ_FILE, tag=i, path=path, size=MOST_FILE_BYTES,
                            buffer=c.addressof(memory) + i * MOST_FILE_BYTES)
                         for i, path in enumerate(paths)))
    done = (Done * count)()
    ended = library.rdmarpc_nfs_exchange(mount(), ops, count, done, count, count, -1,
                                         c.byref(error))
    if ended < 0:
        raise OSError(os.fsdecode(error.message))
    samples = [b""] * count
    for each in done:
        if each.result < 0:
            raise OSError(-each.result, os.fsdecode(each.error.message), paths[each.tag])
        samples[each.tag] = c.string_at(ops[each.tag].buffer, each.result)
    return samples


if __name__ == "__main__":
    names = sys.stdin.buffer.read().splitlines()
    batches = [names[start:start + BATCH] for start in range(0, len(names), BATCH)]
    with multiprocessing.get_context("fork").Pool(4) as workers:
        sizes = [len(sample) for batch in workers.imap(load, batches) for sample in batch]
    print(f"{len(sizes)} files, {sum(sizes)} bytes")
