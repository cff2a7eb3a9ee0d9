"""The authorities that a real server's certificate must lead to."""

import os
import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

from ...base.errors import Refusal
from ...base.files import read_limited
from ...policy.rules.model import Policy
from ..keys.exposure import Exposure

MAX_BUNDLE = 4 << 20
# Each names a file of authorities, for some client.
BUNDLE_VARIABLES = (
    *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO"),
    *("NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "CODEX_CA_CERTIFICATE"),
)
_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",  # Debian, Arch, Alpine
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  # Fedora
    "/etc/ssl/ca-bundle.pem",  # SUSE
)
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")


def certificates_in(path: str) -> list[bytes]:
    """As PEM, and nothing else of the file: a key may stand beside them."""
    try:
        return [found + b"\n" for found in _CERTIFICATE.findall(read_limited(path, MAX_BUNDLE))]
    except Refusal:
        return []


def system_certificates() -> list[bytes]:
    return next(filter(None, map(certificates_in, _SYSTEM_BUNDLES)), [])


class Roots:
    """The system's, and those that the user's variables name where no role can change them."""

    def __init__(self, policy: Policy, environ: Mapping[str, str]):
        self._policy, self._environ = policy, environ

    @cached_property
    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.set_alpn_protocols(["http/1.1"])
        context.hostname_checks_common_name = False
        certificates = system_certificates()
        for path in self._fixed([self._environ.get(name, "") for name in BUNDLE_VARIABLES]):
            certificates += certificates_in(path)
        for certificate in dict.fromkeys(certificates):
            with suppress(ssl.SSLError):  # a damaged one vouches for nobody
                context.load_verify_locations(cadata=certificate.decode())
        for folder in self._fixed(self._environ.get("SSL_CERT_DIR", "").split(":")):
            context.load_verify_locations(capath=folder)
        return context

    def _fixed(self, paths: list[str]) -> list[str]:
        found = []
        for path in dict.fromkeys(filter(None, paths)):
            with suppress(Refusal):
                real = self._exposure.real_path(os.path.abspath(path))
                found += [] if self._exposure.is_writable(real) else [real]
        return found

    @cached_property
    def _exposure(self) -> Exposure:
        return Exposure(self._policy)
