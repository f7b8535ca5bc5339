"""Servers that differ from ours in ways that the RFCs allow, with the checks that they skip."""
from faults import NFS_READ, NFS_WRITE, refuse, total
from relay import RDMA_MSG, RDMA_NOMSG, Behaviour, Frame, words

LIBERTIES = []


def skips(*names):
    def register(behaviour):
        LIBERTIES.append((behaviour, set(names)))
        return behaviour
    return register


@skips("private-data", "invalidated-handle", "read-chunk-64")
class NoPrivateData(Behaviour):
    def request(self, link, frame):
        frame.private = b""

    accept = request


@skips("read-stall", "short-message", "rdma-done", "rdma-error")
class OneCredit(Behaviour):
    def reply(self, link, call, reply):
        reply.credit = 1


@skips("read-chunk-64", "long-call-and-read-chunk", "empty-segment", "empty-write-chunk",
       "two-write-chunks")
class OnlySimpleChunks(Behaviour):
    def call(self, link, call):
        positions = {segment.position for segment in call.reads}
        has_gap = any(not chunk or not all(s.length for s in chunk) for chunk in call.writes)
        if len(call.reads) > 16 or len(positions) > 1 or len(call.writes) > 1 or has_gap:
            refuse(call)


@skips("read-depth", "read-stall")
class NeedsDeepIrd(Behaviour):
    def request(self, link, frame):
        if frame.ird < 4:
            raise ConnectionError


@skips("read-depth", "read-stall")
class OnlyMpaRevisionOne(Behaviour):
    class WithoutDepths(Frame):
        def __bytes__(self):
            flags_and_revision = bytes([self.start[16] & ~0x10, 1])
            size = len(self.private).to_bytes(2, "big")
            return self.start[:16] + flags_and_revision + size + self.private

    def request(self, link, frame):
        frame.ird, frame.flags = 128, 0

    def accept(self, link, frame):
        frame.__class__ = self.WithoutDepths


@skips()
class AlwaysLongReplies(Behaviour):
    def reply(self, link, call, reply):
        if reply.proc != RDMA_MSG or not call.reply_chunk:
            return
        assert len(reply.payload) <= total(call.reply_chunk)
        reply.proc, reply.reply_chunk = RDMA_NOMSG, call.reply_chunk
        for segment in reply.reply_chunk:
            part, reply.payload = reply.payload[:segment.length], reply.payload[segment.length:]
            segment.length = len(part)
            link.client.write(segment, part)


@skips()
class ShortTransfersWithoutAttributes(Behaviour):
    MOST = 701

    def call(self, link, call):
        if call.is_nfs(NFS_READ):
            call.payload[-4:] = min(bytes(call.payload[-4:]), words(self.MOST))
        elif call.is_nfs(NFS_WRITE) and len(call.reads) == 16:
            call.reads = call.reads[:3]
            call.payload[-12:-8] = call.payload[-4:] = words(total(call.reads))

    def reply(self, link, call, reply):
        if call.is_nfs(NFS_READ) and reply.payload[24:32] == words(0, 1):
            reply.payload[28:32 + 84] = words(0)
