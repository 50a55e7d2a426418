"""Remove the stored files that no row names: what killed processes and failed deletions left behind."""

import logging
from datetime import datetime
from itertools import islice

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from drapnet.cases.originals import INCOMING, RECEIVED
from drapnet.registry.bundles import key_of
from drapnet.store import ownership, scratch
from drapnet.store.blobs import PROBES
from drapnet.store.site import Site
from drapnet.store.tables.cases import Case, Slice
from drapnet.store.tables.metadata import metadata
from drapnet.store.tables.registry import ModelVersion

SWEPT = ("cases", "models", INCOMING, RECEIVED, PROBES)
"""The storage may be a folder or a bucket that holds other things too."""
BATCH = 500

_SLICE_OF = select(Slice.id).filter_by(case_id=bindparam("case"), blob=bindparam("blob")).limit(1)
_CASE = select(Case.id).filter_by(id=bindparam("case"))

log = logging.getLogger(__name__)


def remove(site: Site) -> None:
    cutoff = scratch.settled_before(site)
    scratch.remove_older(site, cutoff)
    ownership.claim(site)
    if foreign := ownership.foreign_marks(site):
        log.warning("%s", ownership.advice(foreign))
    elif leftovers := unnamed(site, cutoff):
        site.blobs.delete_all(leftovers)
        log.info("Removed %d files that no row names.", len(leftovers))


def unnamed(site: Site, cutoff: datetime) -> list[str]:
    """The keys from before `cutoff` that no row names."""
    old = (key for folder in SWEPT for key, written in site.blobs.listing(folder) if written < cutoff)
    found: list[str] = []
    while batch := list(islice(old, BATCH)):
        with site.session() as db:
            found += _unnamed_among(db, batch)
    return found


def _unnamed_among(db: Session, keys: list[str]) -> set[str]:
    left = {key for key in keys if not _belongs_to_its_case(db, key)}
    left -= set(map(key_of, db.scalars(select(ModelVersion.version))))
    # The slices come last, since their `blob` has no index.
    for table in sorted(metadata.tables.values(), key=lambda table: table.name == Slice.__tablename__):
        if left and "blob" in table.c:
            left -= set(db.scalars(select(table.c.blob).where(table.c.blob.in_(left)).distinct()))
    return left


def _belongs_to_its_case(db: Session, key: str) -> bool:
    """Pixels need a slice that names them. Pictures that were computed from them need only the case."""
    match key.split("/", 2):
        case ["cases", case_id, name]:
            named = _SLICE_OF if name.startswith("pixels") else _CASE
            return db.connection().scalar(named, {"case": case_id, "blob": key}) is not None
    return False
