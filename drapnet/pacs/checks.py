"""For `drapnet doctor`: the DICOM certificates and the peers. Each problem says what to do."""

from datetime import timedelta
from pathlib import Path

from cryptography import x509
from sqlalchemy import select
from sqlalchemy.orm import Session

from drapnet.errors import Refused
from drapnet.pacs import calling, peers, tls
from drapnet.settings import Settings
from drapnet.store.site import site_of
from drapnet.store.tables.base import now
from drapnet.store.tables.pacs import Peer

RENEW_WITHIN = timedelta(days=14)


def certificate_problems(settings: Settings) -> list[str]:
    """Empty if all is well, or if TLS is not set up."""
    try:
        tls.for_listening(settings)
        tls.for_calling(settings)
    except Refused as refusal:
        return [str(refusal)]
    problems = []
    if settings.dicom_tls_cert:
        problems += date_problems(settings.dicom_tls_cert)
    if settings.dicom_tls_ca:
        # A bundle may keep an old authority beside the one that replaced it.
        each = [_date_problem(settings.dicom_tls_ca, one) for one in _certificates(settings.dicom_tls_ca)]
        problems += [each[0]] if each and each[0] and all(each) else []
    return problems


def date_problems(chain: Path) -> list[str]:
    """For a PEM file that OpenSSL has accepted."""
    return [problem for one in _certificates(chain) if (problem := _date_problem(chain, one))]


def peer_problems(db: Session) -> dict[str, str | None]:
    """By AE title, with None for a peer that is well. One with a port gets a C-ECHO."""
    settings = site_of(db).settings
    found = {peer.ae_title: _peer_problem(peer, settings) for peer in db.scalars(select(Peer)).all()}
    if source := settings.dicom_priors_from:
        peer = peers.find(db, source)
        if peer is None or peer.port is None:
            found[source] = f"DRAPNET_DICOM_PRIORS_FROM names {source}. Add it as a peer, with its port."
    return found


def _peer_problem(peer: Peer, settings: Settings) -> str | None:
    if peer.port is not None:
        echo = calling.echo(peer, settings)
        return None if echo.answered else echo.detail
    try:
        peers.addresses_of(peer)
    except OSError:
        return f"{peer.host} could not be looked up, so {peer.ae_title} is turned away. Check its host."
    return None


def _certificates(path: Path) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(path.read_bytes())
    except ValueError:
        # OpenSSL accepts some old certificates that this library does not.
        return []


def _date_problem(path: Path, certificate: x509.Certificate) -> str | None:
    start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    if now() < start:
        return f"A certificate in {path} is not valid until {start:%Y-%m-%d}. Check this machine's clock."
    if end < now() + RENEW_WITHIN:
        return (
            f"A certificate in {path} {'expired' if end < now() else 'expires'} on {end:%Y-%m-%d}. Renew it."
        )
    return None
