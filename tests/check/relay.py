"""Stands between `rdmarpc check` and a sound iwarp:// server, and makes the server look otherwise.

It shares no code with the product. Use it with crc=off.
"""
import asyncio
import contextlib
import struct
from dataclasses import dataclass, field

RDMA_MSG, RDMA_NOMSG, RDMA_MSGP, RDMA_DONE, RDMA_ERROR = range(5)
WRITE, READ_REQUEST, READ_RESPONSE, SEND, SEND_INVALIDATE = range(5)


def words(*values):
    return struct.pack(f">{len(values)}I", *values)


@dataclass
class Segment:
    handle: int
    length: int
    offset: int
    position: int = 0

    def __bytes__(self):
        return struct.pack(">IIQ", self.handle, self.length, self.offset)


class Message:
    """A Send. Unless it has sound chunk lists, all after the fixed fields is its payload."""

    def __init__(self, raw, invalidate=None):
        self.size, self.invalidate, self.dropped = len(raw), invalidate, False
        self.xid, self.vers, self.credit, self.proc = struct.unpack_from(">4I", raw)
        self.reads, self.writes, self.reply_chunk, self.has_lists = [], [], None, False
        self.payload = bytearray(raw[16:])
        if self.vers == 1 and self.proc <= RDMA_NOMSG:
            try:
                self._decode_lists()
            except struct.error:
                self.payload = bytearray(raw[16:])

    def _take(self, layout):
        values = struct.unpack_from(layout, self.payload)
        del self.payload[:struct.calcsize(layout)]
        return values

    def _take_chunk(self):
        return [Segment(*self._take(">IIQ")) for _ in range(*self._take(">I"))]

    def _decode_lists(self):
        reads, writes = [], []
        while self._take(">I")[0]:
            position, *segment = self._take(">IIIQ")
            reads.append(Segment(*segment, position))
        while self._take(">I")[0]:
            writes.append(self._take_chunk())
        self.reply_chunk = self._take_chunk() if self._take(">I")[0] else None
        self.reads, self.writes, self.has_lists = reads, writes, True

    def __bytes__(self):
        def chunk(segments):
            return words(1, len(segments)) + b"".join(map(bytes, segments))

        fixed = words(self.xid, self.vers, self.credit, self.proc)
        if not self.has_lists:
            return fixed + self.payload
        reads = b"".join(words(1, segment.position) + bytes(segment) for segment in self.reads)
        reply = words(0) if self.reply_chunk is None else chunk(self.reply_chunk)
        writes = b"".join(map(chunk, self.writes))
        return fixed + reads + words(0) + writes + words(0) + reply + self.payload

    def is_nfs(self, procedure):
        return self.has_lists and self.payload[12:24] == words(100003, 3, procedure)


@dataclass
class Frame:
    """An MPA Request or Reply of revision 2."""
    start: bytes
    ird: int
    ord: int
    private: bytearray
    flags: int  # The two bits above each depth.

    @staticmethod
    async def read(source):
        head = await source.readexactly(20)
        body = await source.readexactly(int.from_bytes(head[18:], "big"))
        both = int.from_bytes(body[:4], "big")
        return Frame(head[:18], both >> 16 & 0x3FFF, both & 0x3FFF, bytearray(body[4:]),
                     both & 0xC000C000)

    def __bytes__(self):
        numbers = struct.pack(">HI", 4 + len(self.private), self.ird << 16 | self.ord | self.flags)
        return self.start + numbers + self.private


class Behaviour:
    """How the server seems to behave. Each hook may change what it is given."""

    def request(self, link, frame):
        pass

    def accept(self, link, frame):
        pass

    def call(self, link, call):
        pass

    def reply(self, link, call, reply):
        """`call` is as the client sent it."""

    def write(self, link, data):
        pass

    def read_response(self, link, data):
        pass

    def closed(self, link):
        pass


class Direction:
    """Numbers the Sends itself, since some are dropped and others invented."""

    def __init__(self, stream):
        self.stream, self.msn = stream, 0

    def put(self, ulpdu):
        pad_and_crc = bytes(-(2 + len(ulpdu)) % 4 + 4)
        if not self.stream.is_closing():
            self.stream.write(struct.pack(">H", len(ulpdu)) + ulpdu + pad_and_crc)

    def send(self, message, invalidate=None):
        self.msn += 1
        opcode = SEND if invalidate is None else SEND_INVALIDATE
        self.put(bytes([0x41, 0x40 | opcode]) + words(invalidate or 0, 0, self.msn, 0) + message)

    def write(self, segment, data):
        self.put(struct.pack(">BBIQ", 0xC1, 0x40 | WRITE, segment.handle, segment.offset) + data)


@dataclass
class Link:
    """One connection. A hook ends it by raising ConnectionError."""
    relay: "Relay"
    behaviour: Behaviour
    number: int
    client: Direction
    server: Direction
    calls: dict = field(default_factory=dict)  # Those in flight, by XID.
    notes: dict = field(default_factory=dict)  # For the hooks.

    async def carry(self, source, sink, on_frame, on_send):
        frame = await Frame.read(source)
        on_frame(self, frame)
        sink.stream.write(bytes(frame))
        while True:
            size = int.from_bytes(await source.readexactly(2), "big")
            ulpdu = (await source.readexactly(size + -(2 + size) % 4 + 4))[:size]
            opcode = ulpdu[1] & 0xF
            if self.relay.hung:
                continue
            if opcode in (SEND, SEND_INVALIDATE):
                key = int.from_bytes(ulpdu[2:6], "big") if opcode == SEND_INVALIDATE else None
                message = Message(ulpdu[18:], key)
                on_send(message)
                if not message.dropped:
                    sink.send(bytes(message), message.invalidate)
            elif opcode in (WRITE, READ_RESPONSE):
                data = bytearray(ulpdu[14:])
                hook = self.behaviour.write if opcode == WRITE else self.behaviour.read_response
                hook(self, data)
                sink.put(ulpdu[:14] + data)
            else:
                sink.put(ulpdu)

    def on_call(self, call):
        original = Message(bytes(call))
        self.behaviour.call(self, call)
        self.calls[call.xid] = original

    def on_reply(self, reply):
        self.behaviour.reply(self, self.calls.pop(reply.xid), reply)


class Relay:
    """The first `spared` connections see the server as it is."""

    def __init__(self, behaviour, server_port, spared):
        self.behaviour, self.server_port, self.spared = behaviour, server_port, spared
        self.links, self.hung, self.notes, self.mistakes = 0, False, {}, []

    async def serve(self, from_client, to_client):
        self.links += 1
        number = self.links
        behaviour = self.behaviour if number > self.spared else Behaviour()
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self.server_port)
        link = Link(self, behaviour, number, Direction(to_client), Direction(to_server))
        both = [asyncio.create_task(half) for half in (
            link.carry(from_client, link.server, behaviour.request, link.on_call),
            link.carry(from_server, link.client, behaviour.accept, link.on_reply))]
        await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
        behaviour.closed(link)
        for task, end in zip(both, (to_client, to_server)):
            task.cancel()
            end.close()
        usual = (ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError)
        ends = await asyncio.gather(*both, return_exceptions=True)
        self.mistakes += [end for end in ends if not isinstance(end, usual)]

    @contextlib.asynccontextmanager
    async def listening(self):
        """Gives the port."""
        async with await asyncio.start_server(self.serve, "127.0.0.1", 0) as listener:
            yield listener.sockets[0].getsockname()[1]
        assert not self.mistakes, self.mistakes
