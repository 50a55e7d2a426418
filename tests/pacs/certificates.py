"""A hospital's certificate authority, and certificates for loopback."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.servers import HOST


def issue_all(folder):
    # One key for all would let a wrong pair pass for a right one.
    keys = [rsa.generate_private_key(65537, 2048) for _ in range(2)]
    authority = _issue(folder, "authority", keys[0])
    for name, days in (("ours", 90), ("peer", 90), ("expired", -1)):
        _issue(folder, name, keys[1], authority, days)
    _issue(folder, "stranger", keys[1])
    return folder


def tls_settings(folder, name="ours", **more):
    files = {"dicom_tls_cert": f"{name}.pem", "dicom_tls_key": f"{name}.key", "dicom_tls_ca": "authority.pem"}
    return {setting: folder / file for setting, file in files.items()} | more


def _issue(folder, name, key, issuer=None, days=90):
    subject, today = x509.Name.from_rfc4514_string(f"CN={name}"), datetime.now(UTC)
    issuer_name, issuer_key = issuer or (subject, key)
    certificate = (
        x509.CertificateBuilder(issuer_name, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(today - timedelta(days=2))
        .not_valid_after(today + timedelta(days=days))
        .add_extension(x509.BasicConstraints(ca=issuer is None, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(HOST))]), critical=False)
        .sign(issuer_key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (folder / f"{name}.pem").write_bytes(certificate.public_bytes(pem))
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / f"{name}.key").write_bytes(private)
    return subject, key
