"""The TLS settings for an API server, which accept what kubectl accepts."""

import ssl
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from kubernetes.aio.client import Configuration

_LONGEST_RECORD = 16 * 1024


class _Connection(ssl.SSLObject):
    """A read gives at most one record, but the event loop allocates 256 KiB for it.

    The heap would have to grow whenever it has no gap of that size, and never stop.
    """

    def read(self, len: int = 1024, buffer: Any = None) -> bytes:
        return super().read(min(len, _LONGEST_RECORD), buffer)


@dataclass(frozen=True)
class _Contents:
    """Equal for as long as the files hold the same, even if they are rewritten."""

    verify: bool
    authority: bytes | None
    certificate: bytes | None
    issued: str | None = field(repr=False)
    configuration: Configuration = field(compare=False, repr=False)


def tls_context(configuration: Configuration, issued: str | None = None) -> ssl.SSLContext:
    """`issued` is a client certificate and its key from a plugin, as PEM.

    The same certificates give the same object, so that open connections stay in use.
    """
    paths = configuration.ssl_ca_cert, configuration.cert_file
    authority, certificate = (Path(path).read_bytes() if path else None for path in paths)
    return _build(
        _Contents(configuration.verify_ssl, authority, certificate, issued, configuration)
    )


@lru_cache(maxsize=1)
def _build(contents: _Contents) -> ssl.SSLContext:
    configuration = contents.configuration
    # Not the default context: from Python 3.13 it refuses a CA without key usage or identifiers.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.sslobject_class = _Connection
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # The CA may be an intermediate.
    if not contents.verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif configuration.ssl_ca_cert:
        context.load_verify_locations(configuration.ssl_ca_cert)
    else:
        context.load_default_certs()

    if contents.issued:
        with NamedTemporaryFile("w") as file:  # Python loads a key only from a file.
            file.write(contents.issued)
            file.flush()
            context.load_cert_chain(file.name)
    elif configuration.cert_file:
        context.load_cert_chain(configuration.cert_file, configuration.key_file)
    return context
