"""The data service: its handshake is answered here, and its documents are left to memcached."""

import hashlib
import struct
import time
from typing import NamedTuple

from ..memcached import PASSWORD, USER
from ..relay import connect
from .cluster import BUCKETS, COLLECTIONS, config
from .scram import Scram

HEADER = struct.Struct(">BBHBBHIIQ")
REQUEST, FRAMED_REQUEST, RESPONSE = 0x80, 0x08, 0x81
GET, SET, ADD, REPLACE, DELETE = range(5)
NOT_FOUND, INVALID, NO_BUCKET, LOGIN_FAILED, LOGIN_GOES_ON, NO_ACCESS = 1, 4, 8, 0x20, 0x21, 0x24
UNKNOWN_COMMAND, UNKNOWN_COLLECTION, DURABILITY_IMPOSSIBLE = 0x81, 0x88, 0xA1
# Extended attributes, errors, bucket selection, framed requests, durability, collections, and
# news of config changes, which stops the Rust SDK from polling.
FEATURES = {0x06, 0x07, 0x08, 0x10, 0x11, 0x12, 0x1F}
DURABILITY_FRAME = 1
LONGEST_RELATIVE_EXPIRY = 30 * 86400
# A request with this in its key gets no reply.
SILENT = b"on a silent node"


class Packet(NamedTuple):
    status: int = 0
    value: bytes = b""
    extras: bytes = b""
    key: bytes = b""
    cas: int = 0
    opcode: int = 0
    opaque: int = 0
    frames: bytes = b""

    @classmethod
    def read(cls, stream):
        header = stream.read(HEADER.size)
        if len(header) < HEADER.size:
            raise EOFError
        magic, opcode, key, extras, _, status, size, opaque, cas = HEADER.unpack(header)
        frames, key = divmod(key, 256) if magic == FRAMED_REQUEST else (0, key)
        frames, extras, key, value = map(
            stream.read, [frames, extras, key, size - frames - extras - key]
        )
        return cls(status, value, extras, key, cas, opcode, opaque, frames)

    def encode(self, magic):
        body = self.extras + self.key + self.value
        sizes = len(self.key), len(self.extras), 0, self.status, len(body)
        return HEADER.pack(magic, self.opcode, *sizes, self.opaque, self.cas) + body


class Session:
    """One client's connection."""

    def __init__(self, backend, port, management, external):
        self.backend, self.ports = backend, (port, management, external)
        self.logged_in, self.scram, self.bucket = False, None, None

    def serve(self, client):
        handlers = {
            0x0A: lambda _: Packet(),
            0x1F: self.hello,
            0x20: lambda _: Packet(value=b"SCRAM-SHA512 PLAIN"),
            0x21: self.start_login,
            0x22: self.finish_login,
            0x89: self.select_bucket,
            0xB5: lambda _: Packet(value=config(self.bucket, *self.ports)),
            0xBB: self.collection_id,
            0xD0: self.look_up_expiry,
            0xFE: lambda _: Packet(value=b'{"version": 2, "revision": 1, "errors": {}}'),
        } | dict.fromkeys([GET, SET, ADD, REPLACE, DELETE], self.forward)
        with (
            client.makefile("rb") as requests,
            connect(self.backend) as self.memcached,
            self.memcached.makefile("rb") as self.replies,
        ):
            while True:
                request = Packet.read(requests)
                if SILENT in request.key:
                    continue
                reply = handlers.get(request.opcode, lambda _: Packet(UNKNOWN_COMMAND))(request)
                reply = reply._replace(opcode=request.opcode, opaque=request.opaque)
                client.sendall(reply.encode(RESPONSE))

    def hello(self, request):
        agreed = [code for (code,) in struct.iter_unpack(">H", request.value) if code in FEATURES]
        return Packet(value=struct.pack(f">{len(agreed)}H", *agreed))

    def start_login(self, request):
        if request.key == b"SCRAM-SHA512":
            self.scram = Scram(request.value)
            return Packet(LOGIN_GOES_ON, self.scram.challenge)
        self.logged_in = request.value.split(b"\0")[1:] == [USER.encode(), PASSWORD.encode()]
        return Packet(0 if self.logged_in else LOGIN_FAILED)

    def finish_login(self, request):
        signature = self.scram.finish(request.value)
        self.logged_in = signature is not None
        return Packet(value=signature) if self.logged_in else Packet(LOGIN_FAILED)

    def select_bucket(self, request):
        if not self.logged_in or request.key.decode() not in BUCKETS:
            return Packet(NO_ACCESS)
        self.bucket = request.key.decode()
        return Packet()

    def collection_id(self, request):
        found = COLLECTIONS.get((request.value or request.key).decode())
        if found is None:
            return Packet(UNKNOWN_COLLECTION, b'{"manifest_uid": "1"}')
        return Packet(extras=struct.pack(">QI", 1, found))

    def item_key(self, request):
        """A document's key starts with its collection's id, so this keeps those apart too."""
        return hashlib.sha256(self.bucket.encode() + b"/" + request.key).hexdigest().encode()

    def forward(self, request):
        if not self.bucket:
            return Packet(NO_BUCKET)
        bucket, extras = BUCKETS[self.bucket], request.extras
        is_durable = request.frames and request.frames[0] >> 4 == DURABILITY_FRAME
        if is_durable and not bucket.allows_durability:
            return Packet(DURABILITY_IMPOSSIBLE)
        if bucket.fails_over and request.opcode in (ADD, REPLACE, DELETE) and not is_durable:
            return Packet(cas=1)
        if request.opcode in (SET, ADD, REPLACE):
            flags, expiry = struct.unpack(">II", extras)
            if bucket.max_ttl:
                expiry = min(expiry or bucket.max_ttl, bucket.max_ttl)
            if expiry > LONGEST_RELATIVE_EXPIRY:
                expiry -= bucket.clock_ahead
            extras = struct.pack(">II", flags, expiry)
        key = self.item_key(request)
        self.memcached.sendall(request._replace(status=0, key=key, extras=extras).encode(REQUEST))
        reply = Packet.read(self.replies)
        return Packet(reply.status) if reply.status else reply

    def look_up_expiry(self, request):
        """The one sub-document read that is served. Only memcached's text protocol tells a TTL."""
        if request.value[4:] != b"$document.exptime":
            return Packet(INVALID)
        with connect(self.backend) as memcached, memcached.makefile("rb") as replies:
            memcached.sendall(b"mg %s t c\r\n" % self.item_key(request))
            _, *found = replies.readline().split()
        if not found:
            return Packet(NOT_FOUND)
        ttl, cas = (int(field[1:]) for field in found)
        now = int(time.time()) + BUCKETS[self.bucket].clock_ahead
        expiry = b"%d" % (0 if ttl < 0 else now + ttl)
        return Packet(value=struct.pack(">HI", 0, len(expiry)) + expiry, cas=cas)
