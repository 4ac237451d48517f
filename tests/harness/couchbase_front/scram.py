"""The server's side of a SCRAM-SHA512 login (RFC 5802), which SDKs use where there is no TLS."""

import hashlib
import hmac
import secrets
from base64 import b64decode, b64encode

from ..memcached import PASSWORD, USER

SALT, ROUNDS = b"stand-in", 16
SALTED = hashlib.pbkdf2_hmac("sha512", PASSWORD.encode(), SALT, ROUNDS)


def sign(key, message):
    return hmac.digest(key, message, "sha512")


class Scram:
    def __init__(self, greeting):
        self.greeting = greeting.split(b",", 2)[2]
        fields = dict(field.split(b"=", 1) for field in self.greeting.split(b","))
        self.user = fields[b"n"]
        nonce = fields[b"r"] + secrets.token_hex(8).encode()
        self.challenge = b"r=%s,s=%s,i=%d" % (nonce, b64encode(SALT), ROUNDS)

    def finish(self, response):
        """The server's signature, or None if the client's proof is wrong."""
        response, _, proof = response.rpartition(b",p=")
        exchange = b",".join([self.greeting, self.challenge, response])
        key = sign(SALTED, b"Client Key")
        signature = sign(hashlib.sha512(key).digest(), exchange)
        expected = bytes(a ^ b for a, b in zip(key, signature, strict=True))
        if (self.user, b64decode(proof)) != (USER.encode(), expected):
            return None
        return b"v=" + b64encode(sign(sign(SALTED, b"Server Key"), exchange))
