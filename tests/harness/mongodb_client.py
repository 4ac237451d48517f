"""Just enough of a MongoDB client for an administrator. It shares no code with tslock's.

A date is `{"$date": MILLISECONDS}`, so that it can pass through JSON.
"""

import base64
import hashlib
import hmac
import secrets
import socket
import struct

OP_MSG = 2013
NUMBERS = {0x01: "<d", 0x08: "<?", 0x09: "<q", 0x10: "<i", 0x11: "<Q", 0x12: "<q"}
DATE, STRING, DOCUMENT, ARRAY, BINARY, OBJECT_ID, NULL = 0x09, 0x02, 0x03, 0x04, 0x05, 0x07, 0x0A


class Refusal(Exception):
    def __init__(self, error):
        super().__init__(error)
        self.code = error.get("code")


def encode_value(value):
    match value:
        case None:
            return NULL, b""
        case bool():
            return 0x08, struct.pack("<?", value)
        case int() if abs(value) < 2**31:
            return 0x10, struct.pack("<i", value)
        case int():
            return 0x12, struct.pack("<q", value)
        case str():
            return STRING, struct.pack("<i", len(value.encode()) + 1) + value.encode() + b"\0"
        case bytes():
            return BINARY, struct.pack("<ib", len(value), 0) + value
        case {"$date": milliseconds}:
            return DATE, struct.pack("<q", milliseconds)
        case dict():
            return DOCUMENT, encode(value)
    return ARRAY, encode(dict(enumerate(value)))


def encode(document):
    body = b""
    for name, value in document.items():
        tag, data = encode_value(value)
        body += bytes([tag]) + f"{name}\0".encode() + data
    return struct.pack("<i", len(body) + 5) + body + b"\0"


def decode_value(tag, data):
    """Gives the value and its length."""
    if tag in NUMBERS:
        [number] = struct.unpack_from(NUMBERS[tag], data)
        return {"$date": number} if tag == DATE else number, struct.calcsize(NUMBERS[tag])
    if tag in (NULL, OBJECT_ID):
        return None, 12 if tag == OBJECT_ID else 0
    [length] = struct.unpack_from("<i", data)
    if tag == STRING:
        return data[4 : length + 3].decode(), length + 4
    if tag == BINARY:
        return data[5 : length + 5].decode("latin-1"), length + 5
    document = decode(data[:length])
    return list(document.values()) if tag == ARRAY else document, length


def decode(data):
    document, rest = {}, data[4:-1]
    while rest:
        tag, (name, _, rest) = rest[0], rest[1:].partition(b"\0")
        document[name.decode()], length = decode_value(tag, rest)
        rest = rest[length:]
    return document


def exchange(stream, database, body):
    body = encode({**body, "$db": database})
    stream.write(struct.pack("<5ib", len(body) + 21, 1, 0, OP_MSG, 0, 0) + body)
    stream.flush()
    if not (length := stream.read(4)):
        raise ConnectionResetError
    reply = decode(stream.read(int.from_bytes(length, "little") - 4)[17:])
    if not reply["ok"] or "writeErrors" in reply:
        raise Refusal(reply.get("writeErrors", [reply])[0])
    return reply


def log_in(stream, user, password):
    first = f"n={user},r={secrets.token_hex()}"
    start = {"saslStart": 1, "mechanism": "SCRAM-SHA-256", "payload": f"n,,{first}".encode()}
    reply = exchange(stream, "admin", {**start, "options": {"skipEmptyExchange": True}})
    given = dict(part.split("=", 1) for part in reply["payload"].split(","))
    salt, last = base64.b64decode(given["s"]), f"c=biws,r={given['r']}"
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, int(given["i"]))
    key = hmac.digest(salted, b"Client Key", "sha256")
    transcript = f"{first},{reply['payload']},{last}".encode()
    signature = hmac.digest(hashlib.sha256(key).digest(), transcript, "sha256")
    proof = base64.b64encode(bytes(a ^ b for a, b in zip(key, signature, strict=True)))
    finish = {"saslContinue": 1, "conversationId": reply["conversationId"]}
    exchange(stream, "admin", {**finish, "payload": f"{last},p=".encode() + proof})


def command(port, database, body, login=None, timeout=60):
    connection = socket.create_connection(("127.0.0.1", port), timeout)
    with connection, connection.makefile("rwb") as stream:
        if login:
            log_in(stream, *login)
        return exchange(stream, database, body)
