"""Servers that are wrong in one way each, with the checks that they must fail, and how."""
import dataclasses

from relay import RDMA_DONE, RDMA_ERROR, RDMA_MSG, RDMA_NOMSG, Behaviour, words

NFS_READ, NFS_WRITE = 6, 7
FAULTS = []


def fails(**findings):
    """Each keyword is a check's name, and its value matches "must: SEEN" or "weakness: SEEN"."""
    def register(behaviour):
        FAULTS.extend((behaviour, name.replace("_", "-"), seen) for name, seen in findings.items())
        return behaviour
    return register


def refuse(call):
    """Makes the real server answer ERR_CHUNK."""
    call.proc = 99


def total(segments):
    return sum(segment.length for segment in segments)


def flip_middle(data):
    if len(data) > 200:  # Not in a message's headers.
        data[len(data) // 2] ^= 1


@fails(xid="must: XID .* in the RPC message")
class OtherXidInside(Behaviour):
    def reply(self, link, call, reply):
        reply.payload[0] ^= 1


@fails(version="must: version 2")
class VersionTwo(Behaviour):
    def reply(self, link, call, reply):
        reply.vers = 2


@fails(write_chunk="must: a reply with a grant of 0")
class GrantsNothingAfterData(Behaviour):
    def reply(self, link, call, reply):
        if call.is_nfs(NFS_READ):
            reply.credit = 0


@fails(read_chunk="must: a reply whose RPC message has another XID")
class OtherXidAfterReads(Behaviour):
    def reply(self, link, call, reply):
        if call.reads:
            reply.payload[0] ^= 1


@fails(write_chunk="must: a reply of version 7")
class OtherVersionWithChunks(Behaviour):
    def reply(self, link, call, reply):
        if call.writes:
            reply.vers = 7


@fails(write_chunk="must: a Send With Invalidate, though our R is clear")
class InvalidatesWriteChunks(Behaviour):
    def reply(self, link, call, reply):
        if call.writes:
            reply.invalidate = call.writes[0][0].handle


@fails(inline_write="must: roundup that is not zero")
class LeaksInRoundup(Behaviour):
    def reply(self, link, call, reply):
        if call.is_nfs(NFS_READ) and reply.proc == RDMA_MSG and reply.payload[127] % 4:
            reply.payload[-1] = 0xaa


@fails(default_reply_threshold="must: .* over the inline threshold")
class TrustsUnknownPrivateData(Behaviour):
    def request(self, link, frame):
        if frame.private:
            frame.private[4] = 1


@fails(private_data="must: reserved bits are set: 0x81")
class ReservedBits(Behaviour):
    def accept(self, link, frame):
        frame.private[5] |= 0x80


@fails(no_private_data="must: after a Send of 1024 bytes, the connection was lost",
       receive_size="must: after a Send of 4096 bytes, the connection was lost")
class SmallReceives(Behaviour):
    def call(self, link, call):
        if call.size > 1000:
            raise ConnectionError


@fails(unknown_private_data="weakness: cannot connect")
class RefusesUnknownPrivateData(Behaviour):
    def request(self, link, frame):
        if frame.private[4] != 1:
            raise ConnectionError


@fails(grant="must: a grant of 0 for a request of 0")
class EchoesCredits(Behaviour):
    def reply(self, link, call, reply):
        reply.credit = call.credit


@fails(grant_in_rejection="must: PROG_UNAVAIL with a grant of 0",
       grant_in_error="must: an RDMA_ERROR with a grant of 0")
class GrantsOnlyOnSuccess(Behaviour):
    def reply(self, link, call, reply):
        if reply.payload[20:24] != words(0):
            reply.credit = 0


@fails(full_window="must: after .* of 384 replies, the connection was lost")
class GrantsMoreThanItsReceives(Behaviour):
    def call(self, link, call):
        if len(link.calls) >= 8:
            raise ConnectionError


@fails(long_call="weakness: .*ERR_CHUNK")
class NoLongCalls(Behaviour):
    def call(self, link, call):
        if call.proc == RDMA_NOMSG:
            refuse(call)


@fails(long_call_segments="weakness: .*ERR_CHUNK", read_chunk_16="must: the file has wrong data",
       read_chunk_64="must: the file has wrong data")
class JoinsSegmentsBackwards(Behaviour):
    def call(self, link, call):
        call.reads.reverse()


@fails(empty_read_list="must: a reply with a Read list")
class ReturnsReadList(Behaviour):
    def reply(self, link, call, reply):
        reply.reads = call.reads


@fails(reply_chunk_returned="must: RDMA_MSG .* without the Reply chunk",
       failed_read="must: a Write list of 1 chunks came back with 0",
       empty_write_chunk="must: a Write list of 1 chunks came back with 0")
class OmitsUnusedChunks(Behaviour):
    def reply(self, link, call, reply):
        reply.writes = [chunk for chunk in reply.writes if total(chunk)]
        if reply.proc == RDMA_MSG:
            reply.reply_chunk = None


@fails(short_read="must: a chunk of 3 segments came back with 2")
class OmitsUnusedSegments(Behaviour):
    def reply(self, link, call, reply):
        reply.writes = [[segment for segment in chunk if segment.length] for chunk in reply.writes]


@fails(reply_chunk_returned="must: a Short reply whose Reply chunk claims 2012",
       short_read="must: an item of 1500 bytes .* with 3000",
       read_at_end="must: an item of 0 bytes .* with 2000",
       failed_read="must: .* claims 2000 bytes",
       two_write_chunks="must: the second chunk claims 2000")
class KeepsOfferedLengths(Behaviour):
    def reply(self, link, call, reply):
        reply.writes, reply.reply_chunk = call.writes, call.reply_chunk


@fails(invalidation_refused="must: a Send With Invalidate")
class IgnoresClientsR(Behaviour):
    def request(self, link, frame):
        frame.private[5] = 1


@fails(invalidation_offered="must: .* whose own R is clear")
class HidesItsR(Behaviour):
    def accept(self, link, frame):
        frame.private[5] = 0


@fails(invalidated_handle="must: .* another call's")
class InvalidatesEarlierHandle(Behaviour):
    def reply(self, link, call, reply):
        reply.invalidate = link.notes.pop("handle", None)
        if call.reads:
            link.notes["handle"] = call.reads[0].handle


@fails(inline_write="must: the file has wrong data")
class SpoilsEndOfFullSend(Behaviour):
    def call(self, link, call):
        if call.size == 4096:
            call.payload[-4] ^= 1


@fails(read_chunk="must: the file has wrong data from byte 4096",
       long_write="must: the file has wrong data",
       long_call_and_read_chunk="must: the file has wrong data",
       symlink="must: the link has wrong data from byte 100",
       largest_transfer="must: the READ's result has wrong data")
class SpoilsReads(Behaviour):
    def read_response(self, link, data):
        flip_middle(data)


@fails(read_chunk_odd="weakness: .*ERR_CHUNK")
class NeedsRoundup(Behaviour):
    def call(self, link, call):
        if total(call.reads) % 4:
            refuse(call)


@fails(read_chunk_roundup="must: the file has 4 bytes, not 1",
       read_chunk_roundup_segment="must: the file has 4 bytes, not 1")
class StoresRoundup(Behaviour):
    def call(self, link, call):
        if call.reads:
            call.payload[-12:-8] = call.payload[-4:] = words(total(call.reads))

    def reply(self, link, call, reply):
        if call.reads:
            reply.payload[-16:-12] = call.payload[-4:]


@fails(write_chunk="must: the READ's result has wrong data from byte 4096",
       write_chunk_16="must: the READ's result has wrong data",
       empty_segment="must: the READ's result has wrong data",
       readlink="must: the path has wrong data from byte 100",
       all_three_lists="must: the READ's result has wrong data",
       long_reply="must: the READ's result has wrong data")
class SpoilsWrites(Behaviour):
    def write(self, link, data):
        flip_middle(data)


@fails(write_chunk_one_byte="must: 1 bytes came inline")
class InlinesSmallResults(Behaviour):
    def call(self, link, call):
        call.writes = []

    def reply(self, link, call, reply):
        reply.writes = [[dataclasses.replace(segment, length=0) for segment in chunk]
                        for chunk in call.writes]


@fails(write_chunk_odd="must: .* came back as 4096.908",
       write_chunk_roundup="must: an item of 1001 bytes .* with 1004")
class CountsRoundup(Behaviour):
    def reply(self, link, call, reply):
        for chunk in reply.writes:
            chunk[-1].length += -total(chunk) % 4


@fails(write_chunk_roundup="must: 3 bytes of roundup were written")
class WritesRoundup(Behaviour):
    def reply(self, link, call, reply):
        for chunk in reply.writes:
            link.client.write(chunk[-1], bytes(-total(chunk) % 4))


@fails(write_chunk_odd="must: 4 bytes of the item stayed")
class LeavesRoundupInline(Behaviour):
    def reply(self, link, call, reply):
        if reply.writes:
            reply.payload += bytes(4)


@fails(reply_threshold="must: RDMA_MSG of 1028 bytes, over",
       default_reply_threshold="must: RDMA_MSG of 1028 bytes, over",
       no_reply_chunk="must: RDMA_MSG of .* over the inline threshold")
class AssumesLargeReceives(Behaviour):
    def request(self, link, frame):
        frame.private = words(0xF6AB0E18, 0x01000303)


@fails(readdir="must: NFS results of .* do not decode")
class FillsOneReplySegment(Behaviour):
    def reply(self, link, call, reply):
        for segment in (reply.reply_chunk or [])[1:]:
            segment.length = 0


@fails(resent_call="weakness: NFS3ERR_EXIST")
class ForgetsRepliesWithConnection(Behaviour):
    def call(self, link, call):
        call.xid ^= link.number << 16
        call.payload[:4] = words(call.xid)

    def reply(self, link, call, reply):
        reply.xid = call.xid
        reply.payload[:4] = words(call.xid)


@fails(resent_call="must: a chunk of 2 segments came back with 1")
class CachesChunkLists(Behaviour):
    def reply(self, link, call, reply):
        reply.reply_chunk = link.relay.notes.setdefault(reply.xid, reply.reply_chunk)


@fails(read_depth="must: cannot connect.*IRD")
class StatesLargerOrd(Behaviour):
    def request(self, link, frame):
        link.notes["ird"], frame.ird = frame.ird, max(frame.ird, 16)


@fails(read_depth="must: more than 2 Reads outstanding")
class ExceedsItsOrd(StatesLargerOrd):
    def accept(self, link, frame):
        frame.ord = min(frame.ord, link.notes["ird"])


@fails(read_stall="weakness: replies stall behind a Read: 0 of 8")
class RepliesInOrder(Behaviour):
    def reply(self, link, call, reply):
        waiting = link.notes.setdefault("waiting", [])
        waiting.append(bytes(reply))
        reply.dropped = True
        while waiting and not any(other.reads for other in link.calls.values()):
            link.client.send(waiting.pop())


@fails(unknown_version="must: ERR_VERS of version 1, and the call had 77")
class ErrorsOfVersionOne(Behaviour):
    def reply(self, link, call, reply):
        reply.vers = 1


@fails(**dict.fromkeys(
    ["unknown_procedure", "nomsg_without_chunks", "truncated_list", "huge_segment_count",
     "differing_xids"], "must: no RDMA_ERROR: the connection was lost"),
    rdma_msgp="weakness: no RDMA_ERROR")
class ClosesInPlaceOfErrors(Behaviour):
    def reply(self, link, call, reply):
        if reply.proc == RDMA_ERROR:
            raise ConnectionError


@fails(**dict.fromkeys(["short_message", "rdma_done", "rdma_error"], "must: an answer: ERR_CHUNK"))
class AnswersEverything(Behaviour):
    def call(self, link, call):
        if call.size < 28 or call.proc in (RDMA_DONE, RDMA_ERROR):
            link.client.send(words(call.xid, 1, 1, RDMA_ERROR, 2))


@fails(errors_free_credits="weakness: no more answers after 128 errors")
class LosesReceivesToErrors(Behaviour):
    def reply(self, link, call, reply):
        link.notes["errors"] = link.notes.get("errors", 0) + (reply.proc == RDMA_ERROR)
        if link.notes["errors"] > reply.credit:
            raise ConnectionError


@fails(unaligned_position="weakness: the WRITE succeeded",
       position_past_end="weakness: the WRITE succeeded")
class IgnoresPositions(Behaviour):
    def call(self, link, call):
        for segment in call.reads:
            segment.position = len(call.payload)


@fails(short_read_chunk="weakness: .* count of 2048: more than was sent")
class TrustsLengthWord(Behaviour):
    def call(self, link, call):
        if call.reads:
            whole, rest = divmod(int.from_bytes(call.payload[-4:], "big"), total(call.reads))
            call.reads = call.reads * whole + [dataclasses.replace(call.reads[0], length=rest)]


@fails(huge_read_chunk="weakness: no answer in .* stays open",
       unreadable_chunk="weakness: no answer in .* stays open")
class DropsWhatItCannotRead(Behaviour):
    def call(self, link, call):
        call.dropped = any(segment.offset + segment.length > 1 << 20 for segment in call.reads)


@fails(small_write_chunk="weakness: no error.* bounds",
       small_reply_chunk="weakness: no error.* bounds")
class OverrunsChunks(Behaviour):
    def call(self, link, call):
        for chunk in call.writes + [call.reply_chunk or []]:
            for segment in chunk:
                segment.length = 1 << 20


@fails(vanishing_client="weakness: cannot connect.* answers no new connection")
class DiesWithItsClient(Behaviour):
    def closed(self, link):
        if any(call.reads for call in link.calls.values()):
            link.relay.notes["dead"] = True

    def request(self, link, frame):
        if link.relay.notes:
            raise ConnectionError
