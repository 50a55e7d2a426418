"""TLS for DICOM links, from the site's certificate files. They are read again for each connection."""

import ssl
from pathlib import Path

from drapnet.errors import Refused
from drapnet.settings import Settings

CLOSED = "the connection was closed"


class _TellingSocket(ssl.SSLSocket):
    """pynetdicom drops the error of a failed handshake, and an admin needs it."""

    def do_handshake(self, block: bool = False) -> None:
        try:
            super().do_handshake(block)
        except OSError as error:
            assert isinstance(self.context, CallerContext)
            self.context.failure = error
            raise


class CallerContext(ssl.SSLContext):
    """For one call to a peer."""

    sslsocket_class = _TellingSocket
    failure: OSError | None = None


def for_calling(settings: Settings) -> CallerContext:
    """The peer's certificate must name its host. Ours is shown to a peer that asks for one."""
    context = CallerContext(ssl.PROTOCOL_TLS_CLIENT)
    if settings.dicom_tls_ca is None:
        context.load_default_certs()
    _load(context, settings)
    return context


def for_listening(settings: Settings) -> ssl.SSLContext | None:
    """None where the site has no certificate, and so listens without TLS."""
    if settings.dicom_tls_require_client_cert and not (settings.dicom_tls_cert and settings.dicom_tls_ca):
        raise Refused("To ask callers for certificates, set DRAPNET_DICOM_TLS_CERT and DRAPNET_DICOM_TLS_CA.")
    if settings.dicom_tls_cert is None and settings.dicom_tls_key is None:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    if settings.dicom_tls_require_client_cert:
        context.verify_mode = ssl.CERT_REQUIRED
    _load(context, settings)
    return context


def cause_of(error: OSError) -> str:
    """Why a handshake failed, in OpenSSL's words, which hold nothing about a patient."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return error.verify_message.rstrip(".")
    if isinstance(error, ssl.SSLError) and error.reason and not isinstance(error, ssl.SSLEOFError):
        return error.reason.lower().replace("_", " ")
    return "no answer in time" if isinstance(error, TimeoutError) else CLOSED


def _load(context: ssl.SSLContext, settings: Settings) -> None:
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    certificate, key, authority = settings.dicom_tls_cert, settings.dicom_tls_key, settings.dicom_tls_ca
    if key and not certificate:
        raise Refused("DRAPNET_DICOM_TLS_KEY needs DRAPNET_DICOM_TLS_CERT too.")
    for name, path in (("CERT", certificate), ("KEY", key), ("CA", authority)):
        _check_readable(f"DRAPNET_DICOM_TLS_{name}", path)
    if certificate:
        try:
            # With no password given, OpenSSL would wait for one at the terminal.
            context.load_cert_chain(certificate, key, password="")
        except ssl.SSLError:
            raise Refused(
                "DRAPNET_DICOM_TLS_CERT and DRAPNET_DICOM_TLS_KEY must be a certificate and its own key, "
                "as PEM files with no passphrase."
            ) from None
    if authority:
        # The file may hold a hospital's intermediate authority, or a peer's own certificate.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        try:
            context.load_verify_locations(authority)
        except ssl.SSLError:
            raise Refused("DRAPNET_DICOM_TLS_CA must be a PEM file of certificates.") from None


def _check_readable(setting: str, path: Path | None) -> None:
    try:
        if path:
            path.open("rb").close()
    except OSError as error:
        raise Refused(f"{setting} names {path}, which can't be read: {error.strerror}.") from None
