"""The sign-in cookie: the viewer's token, encrypted.

A browser sends a cookie to every port of a host, so the cookie must not be the token itself. The
console decrypts it and has the token reviewed, so the sign-in ends when the token does.
"""

import base64
import secrets
import zlib

from async_lru import alru_cache
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy import Connection, insert, select

from ontick.console.storage.database import Database
from ontick.console.storage.tables import keys

COOKIE_NAME = "ontick-token"
LONGEST_COOKIE = 4096 - len(COOKIE_NAME) - 1
"""Browsers drop a longer one."""

_PURPOSE = "sign-in"
_KEY_SECONDS = 5  # After the database was replaced, replicas agree on the key again this soon.
_NONCE_BYTES = 12


class CookieCipher:
    """Its key is in the database, so that every replica reads every cookie."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._cipher = alru_cache(1, ttl=_KEY_SECONDS)(self._load)

    async def encrypt(self, token: str) -> str:
        # Compressing takes back what the second Base64 adds, so that a long token still fits.
        nonce, packed = secrets.token_bytes(_NONCE_BYTES), zlib.compress(token.encode(), wbits=-15)
        encrypted = nonce + (await self._cipher()).encrypt(nonce, packed, None)
        return base64.urlsafe_b64encode(encrypted).decode().rstrip("=")

    async def decrypt(self, cookie: str) -> str | None:
        """None if no console with this database made the cookie."""
        cipher = await self._cipher()
        try:
            encrypted = base64.urlsafe_b64decode(f"{cookie}==")
            packed = cipher.decrypt(encrypted[:_NONCE_BYTES], encrypted[_NONCE_BYTES:], None)
        except (ValueError, InvalidTag):
            return None
        return zlib.decompress(packed, wbits=-15).decode()

    async def _load(self) -> AESGCM:
        key = await self._database.read(_read_key) or await self._database.write(_make_key)
        return AESGCM(bytes.fromhex(key))


def _read_key(connection: Connection) -> str | None:
    key: str | None = connection.scalar(select(keys.c.secret).where(keys.c.purpose == _PURPOSE))
    return key


def _make_key(connection: Connection) -> str:
    if not (key := _read_key(connection)):  # Another replica may have been first.
        key = secrets.token_hex(32)
        connection.execute(insert(keys).values(purpose=_PURPOSE, secret=key))
    return key
