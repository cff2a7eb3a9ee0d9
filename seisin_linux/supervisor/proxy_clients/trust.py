"""Have a run's programs trust its authority, beside those that they trusted before.

The files lie in the run's folder and only its variables name them, so nothing outside it does.
"""

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress

from cryptography import x509
from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12

from ...base.errors import Refusal
from ...base.files import read_limited
from ...sandbox.inject.roots import (
    BUNDLE_VARIABLES,
    MAX_BUNDLE,
    certificates_in,
    system_certificates,
)
from .jvm import TRUST_STORE
from .launchers import find_program, write_file

# These win over their tools' own settings, and those tools do not call a model.
_NOT_FOR_MODELS = ("GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE")
_JKS, _JKS_CERTIFICATE = b"\xfe\xed\xfe\xed", b"\x00\x05X.509"


def trust(
    authority: bytes, env: Mapping[str, str], folder: str, *, only_models: bool
) -> dict[str, str]:
    """Write the files, and return what changes in the environment."""
    own = dict.fromkeys(filter(None, map(env.get, BUNDLE_VARIABLES)))
    named = (certificate for path in own for certificate in certificates_in(path))
    certificates = list(dict.fromkeys([authority, *named, *system_certificates()]))
    bundle = f"{folder}/authorities.pem"
    write_file(bundle, b"".join(certificates))
    with warnings.catch_warnings(action="ignore"):  # some old roots have the serial number 0
        found = dict.fromkeys([*_parsed(certificates), *_of_jdk(env)])
    entries = [pkcs12.PKCS12Certificate(each, b"%d" % at) for at, each in enumerate(found)]
    write_file(f"{folder}/{TRUST_STORE}", pkcs12.serialize_java_truststore(entries, NoEncryption()))
    skipped = _NOT_FOR_MODELS if only_models else ()
    return {name: bundle for name in BUNDLE_VARIABLES if name not in skipped}


def _parsed(certificates: list[bytes]) -> Iterator[x509.Certificate]:
    for data in certificates:
        is_pem = data.startswith(b"-")
        with suppress(ValueError, x509.InvalidVersion):
            yield (x509.load_pem_x509_certificate if is_pem else x509.load_der_x509_certificate)(
                data
            )


def _of_jdk(env: Mapping[str, str]) -> list[x509.Certificate]:
    """What the JDK trusts by itself, which is where a company's own authority often is."""
    java = find_program("java", [f"{env.get('JAVA_HOME', '.')}/bin", *env["PATH"].split(":")])
    if not java:
        return []
    jdk = os.path.realpath(java).removesuffix("/bin/java")
    try:
        store = read_limited(f"{jdk}/lib/security/cacerts", MAX_BUNDLE)
    except Refusal:
        return []
    if store.startswith(_JKS):  # up to Java 17; no library of ours reads it
        rests = store.split(_JKS_CERTIFICATE)[1:]
        return list(_parsed([rest[4 : 4 + int.from_bytes(rest[:4])] for rest in rests]))
    for password in (None, b"changeit"):  # the JDK's published default
        with suppress(ValueError):
            return pkcs12.load_key_and_certificates(store, password)[2]
    return []
