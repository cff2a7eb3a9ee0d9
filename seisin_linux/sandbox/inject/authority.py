"""A certificate authority for one run. Its key signs one certificate, and is then dropped."""

import os
import ssl
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address, ip_network
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from ...linux import raw
from ...policy.rules.network.hosts import is_address

_LIFE = timedelta(days=365)
_SIGNS_CERTIFICATES = x509.KeyUsage(
    digital_signature=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    key_cert_sign=True,
    crl_sign=False,
    encipher_only=False,
    decipher_only=False,
)


class Authority(NamedTuple):
    certificate: bytes  # PEM, for the run to trust
    context: ssl.SSLContext  # answers as any of the hosts


def make_authority(hosts: Sequence[str]) -> Authority:
    own_key, server_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    issuer = _name(f"seisin-linux run {os.urandom(6).hex()}")
    names = [x509.IPAddress(ip_address(h)) if is_address(h) else x509.DNSName(h) for h in hosts]
    own = (
        _draft(issuer, issuer, own_key)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_SIGNS_CERTIFICATES, critical=True)
        .add_extension(_constraints(hosts), critical=True)
        .sign(own_key, SHA256())
    )
    signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(own_key.public_key())
    server = (
        _draft(_name("seisin-linux proxy"), issuer, server_key)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([x509.OID_SERVER_AUTH]), critical=False)
        .add_extension(signer, critical=False)
        .sign(own_key, SHA256())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["http/1.1"])
    context.num_tickets = 0
    with open(raw.memfd_create("certificate"), "wb", buffering=0) as file:  # `ssl` takes only paths
        file.write(server_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        file.write(server.public_bytes(Encoding.PEM))
        context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
    return Authority(own.public_bytes(Encoding.PEM), context)


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


def _draft(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return x509.CertificateBuilder(
        issuer_name=issuer,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=1),
        not_valid_after=now + _LIFE,
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _constraints(hosts: Sequence[str]) -> x509.NameConstraints:
    """A kind of name that is not mentioned would be free, so both kinds always are."""
    names = [host for host in hosts if not is_address(host)] or ["invalid"]
    addresses = [host for host in hosts if is_address(host)] or ["0.0.0.0"]
    permitted = [*map(x509.DNSName, names), *(x509.IPAddress(ip_network(a)) for a in addresses)]
    return x509.NameConstraints(permitted_subtrees=permitted, excluded_subtrees=None)
