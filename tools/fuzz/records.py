"""Binary input: the ring's records, the tracer service's messages, and socket addresses."""

import errno
import socket
import struct

from seisin_linux.base.errors import Refusal
from seisin_linux.sandbox.broker.gate import Denied
from seisin_linux.sandbox.broker.ipc.addresses import parse_address
from seisin_linux.trace import layout
from seisin_linux.trace.calls import call_names
from seisin_linux.trace.decode import Decoder
from seisin_linux.trace.probe import RawBatch
from seisin_linux.trace.reader import Reader
from seisin_linux.trace.service import protocol, server
from seisin_linux.trace.service.client import RemoteProbe
from seisin_linux.trace.settings import Settings
from seisin_linux.trace.tracer import TracerGone
from tools.fuzz.engine import Target
from tools.fuzz.files import make_shop
from tools.fuzz.messages import having_sent

_NUMBERS = {name: number for number, name in call_names().items()}
_FOLDED = tuple(range(layout.NO_SLOT))
AS_SERVICE, AS_CLIENT = b"s", b"c"  # an input's first byte: which end reads the rest


def record(form, call, text, access=2, folded=0):
    fields = 7, 7, access, 1, _NUMBERS[call], form, errno.EACCES, 0, b"sh"
    length = layout.ENTRY.size - layout.RING_HEADER + len(text)
    head = layout.ENTRY.pack(length, 10**9, folded, 1, layout.IDENTITY.pack(*fields))
    return head + text + bytes(-len(head + text) % 8)


def _ring(folder):
    make_shop(folder)

    def feed(data):
        try:
            denials = Decoder().decode(data, _FOLDED)
        except ValueError as error:
            return str(error)
        assert all(denial.count > 0 for denial in denials)

    return feed


def _service(_):
    def read_requests(connection):
        while True:
            with server._request(connection) as (request, _):
                assert request.version == protocol.VERSION

    def read_replies(connection):
        class PairedProbe(RemoteProbe):
            def _connect(self, path):
                self._socket.close()
                self._socket = connection

        Reader("ebpf", PairedProbe("pair", Settings(4096))).drain()

    def feed(data):
        with having_sent(data[1:]) as (_, connection):
            try:
                (read_requests if data[:1] == AS_SERVICE else read_replies)(connection)
            except EOFError:
                return None
            except (Refusal, TracerGone) as refusal:
                return f"refused: {refusal}"

    return feed


def _sockaddr(_):
    def feed(data):
        try:
            address = parse_address(data[:128])
        except Denied:
            return "bad address"
        if address.ip or address.family == socket.AF_UNIX:
            assert str(address)
            assert not (address.name and address.ip)

    return feed


def reply(kind, body=b""):
    return protocol.REPLY.pack(kind, len(body)) + body


def _family(family, rest):
    return struct.pack("H", family) + rest


_IPV4 = _family(socket.AF_INET, b"\0\x50\xc0\0\2\1" + bytes(8))
_IPV6 = _family(socket.AF_INET6, b"\0\x50" + bytes(14) + b"\xff\xff\x7f\0\0\1" + bytes(4))
_RECORDS = [
    record(layout.RECORD_FILE, "openat", b"src/api\0src/api/a\0"),
    record(layout.RECORD_EXIT, "openat", b"src\0web/link/../web/loop\0", folded=3),
    record(layout.RECORD_EXIT, "renameat", b"src\0web/a\0src\0api/a\0"),
    record(layout.RECORD_MOVE, "linkat", b"src\0web/a\0src\0api/a\0src/api", access=1 << 13),
    record(layout.RECORD_NETWORK, "connect", _IPV4),
    record(layout.RECORD_NETWORK, "bind", _IPV6),
    record(layout.RECORD_ABSTRACT, "connect", b"name"),
    record(layout.RECORD_SIGNAL, "kill", struct.pack("I", 9)),
]
OPENED = AS_CLIENT + reply(protocol.DONE, b"sys_exit") + reply(protocol.READY)
_REQUESTS = [protocol.REQUEST.pack(protocol.VERSION, verb, 0, 4096) for verb in (1, 2, 3)]

RING = Target(_ring, [*_RECORDS, b"".join(_RECORDS)], [b"link", b"loop", bytes(8), b"\xff" * 4])
SERVICE = Target(
    _service,
    [
        AS_SERVICE + b"".join(_REQUESTS),
        *(
            OPENED + reply(protocol.BATCH, protocol.pack_batch(RawBatch(each, (), 2)))
            for each in _RECORDS
        ),
        OPENED + reply(protocol.BATCH, protocol.pack_batch(RawBatch(_RECORDS[0], _FOLDED, 0))),
        AS_CLIENT + reply(protocol.REFUSED, b"cause\0fix"),
    ],
    [*_REQUESTS, reply(protocol.READY), reply(protocol.DONE), b"\xff" * 4],
)
SOCKADDR = Target(
    _sockaddr, [_IPV4, _IPV6, _family(socket.AF_UNIX, b"a/b\0c"), _family(socket.AF_UNIX, b"\0a")]
)
