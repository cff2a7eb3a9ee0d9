"""Have a run's programs trust its authority, beside those that they trusted before.

The files lie in the run's folder and only its variables name them, so nothing outside it does.
"""

import warnings
from collections.abc import Mapping
from contextlib import suppress

from cryptography import x509
from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12

from ...sandbox.inject.roots import BUNDLE_VARIABLES, certificates_in, system_certificates
from .jvm import TRUST_STORE
from .launchers import write_file


def trust(authority: bytes, env: Mapping[str, str], folder: str) -> dict[str, str]:
    """Write the files, and return what changes in the environment."""
    own = dict.fromkeys(filter(None, map(env.get, BUNDLE_VARIABLES)))
    named = (certificate for path in own for certificate in certificates_in(path))
    certificates = list(dict.fromkeys([authority, *named, *system_certificates()]))
    bundle = f"{folder}/authorities.pem"
    write_file(bundle, b"".join(certificates))
    write_file(f"{folder}/{TRUST_STORE}", _for_java(certificates))
    return dict.fromkeys(BUNDLE_VARIABLES, bundle)


def _for_java(certificates: list[bytes]) -> bytes:
    entries = []
    with warnings.catch_warnings(action="ignore"):  # some old roots have the serial number 0
        for at, text in enumerate(certificates):
            with suppress(ValueError, x509.InvalidVersion):
                certificate = x509.load_pem_x509_certificate(text)
                entries.append(pkcs12.PKCS12Certificate(certificate, b"%d" % at))
    return pkcs12.serialize_java_truststore(entries, NoEncryption())
