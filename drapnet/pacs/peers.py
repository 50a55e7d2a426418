"""The scanners and archives that an admin has named."""

import re
import socket
from ipaddress import IPv4Address, IPv6Address, ip_address

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.errors import Conflict, NotFound, Refused
from drapnet.store.tables.accounts import User
from drapnet.store.tables.pacs import Peer

OUR_AE_TITLE = "DRAPNET"

_AE_TITLE = re.compile(r"[ -\[\]-~]{1,16}")
_HOST_NAME = re.compile(r"([\w-]{1,63}\.){0,8}[a-zA-Z][\w-]{0,62}\.?", re.ASCII)


class PeerEntry(BaseModel):
    model_config = ConfigDict(extra="forbid", from_attributes=True, str_strip_whitespace=True)

    ae_title: str
    host: str = Field(description="The address that it calls from, or a name for that address.")
    port: int | None = Field(
        None, ge=1, le=65535, description="Where it takes results and queries, if it does."
    )
    automatic: bool = Field(
        False, description="Send it each received scan's result, unless the scan is in doubt."
    )
    tls: bool = Field(False, description="Call it over TLS. Its certificate must name its host.")


class NamedPeer(PeerEntry):
    id: str


def save(db: Session, entry: PeerEntry, admin: User | None = None) -> Peer:
    """Add a peer, or replace the one with this AE title."""
    if not _AE_TITLE.fullmatch(entry.ae_title):
        raise Refused("An AE title has 1 to 16 ASCII characters, and no backslash. Copy it from the peer.")
    if not _is_host(entry.host):
        raise Refused("The host must be one machine's address or name, such as 10.0.0.5, without a port.")
    if entry.automatic and entry.port is None:
        raise Refused("Automatic sending needs the port at which the peer takes results.")
    if entry.tls and entry.port is None:
        raise Refused(
            "TLS is for our calls to a peer, so it needs a port. DRAPNET_DICOM_TLS_CERT is for its calls."
        )
    peer = find(db, entry.ae_title) or Peer(ae_title=entry.ae_title)
    peer.host, peer.port, peer.automatic, peer.tls = entry.host, entry.port, entry.automatic, entry.tls
    db.add(peer)
    audit.record(db, admin, "peer", **entry.model_dump())
    try:
        db.flush()
    except IntegrityError:
        raise Conflict("Someone has just added this AE title. Save again to replace it.") from None
    return peer


def remove(db: Session, peer: Peer, admin: User | None = None) -> None:
    """What it has sent stays. What waits for it fails at its next attempt."""
    db.delete(peer)
    audit.record(db, admin, "peer", ae_title=peer.ae_title, removed=True)


def listing(db: Session) -> list[NamedPeer]:
    return [NamedPeer.model_validate(peer) for peer in db.scalars(select(Peer).order_by(Peer.ae_title))]


def find(db: Session, ae_title: str) -> Peer | None:
    return db.scalar(select(Peer).where(Peer.ae_title == ae_title.strip()))


def named(db: Session, ae_title: str) -> Peer:
    if peer := find(db, ae_title):
        return peer
    raise NotFound("No peer has this AE title. `drapnet peers list` shows them; case matters.")


def with_id(db: Session, peer_id: str) -> Peer:
    if peer := db.get(Peer, peer_id):
        return peer
    raise NotFound("There is no such peer. It may have been removed.")


def is_at(peer: Peer, address: str) -> bool:
    return _plain(address) in addresses_of(peer)


def addresses_of(peer: Peer) -> set[IPv4Address | IPv6Address]:
    """A name is looked up at each call, so a peer may move. Raises OSError if the look-up fails."""
    found = socket.getaddrinfo(peer.host, None, proto=socket.IPPROTO_TCP)
    return {_plain(str(entry[4][0])) for entry in found}


def _plain(address: str) -> IPv4Address | IPv6Address:
    """A socket that listens on `::` sees an IPv4 caller as an IPv6 address."""
    parsed = ip_address(address.partition("%")[0])
    return getattr(parsed, "ipv4_mapped", None) or parsed


def _is_host(host: str) -> bool:
    try:
        return not ip_address(host).is_unspecified
    except ValueError:
        return bool(_HOST_NAME.fullmatch(host))
