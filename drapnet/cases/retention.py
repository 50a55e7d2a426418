"""Delete cases with their files: on an admin's word, or by age."""

import sqlite3
import time
from contextlib import suppress
from datetime import timedelta
from itertools import takewhile

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.cases import originals, parts
from drapnet.cases.pixels import case_prefix
from drapnet.store import reserve
from drapnet.store.migrations import copies_from_before_upgrades
from drapnet.store.site import Site, site_of
from drapnet.store.sqlite import empty_journal
from drapnet.store.tables.accounts import User
from drapnet.store.tables.base import now
from drapnet.store.tables.cases import Case
from drapnet.store.tables.uploads import Upload

ROUND_SECONDS = 20
"""A backlog is cleared over several rounds, so that other writers get their turn."""
ROUND_SIZE = 5000


def delete_case_and_commit(db: Session, case_id: str, admin: User | None = None) -> None:
    """Its slices, results, votes and feedback go too. With no admin, the reason is its age."""
    _delete_case(db, case_id, admin)
    db.commit()
    _erase_copies(site_of(db))


def _delete_case(db: Session, case_id: str, admin: User | None = None) -> None:
    originals.forget_files_of(db, case_id)
    upload_id = db.scalar(delete(Case).where(Case.id == case_id).returning(Case.upload_id))
    if upload_id is not None:
        originals.forget_if_empty(db, upload_id)
        audit.record(db, admin, "delete" if admin else "expire", case_id)
        db.flush()
        # Before the commit: a case is never audited as deleted while its files stay.
        site_of(db).blobs.delete_tree(case_prefix(case_id))


def _erase_copies(site: Site) -> None:
    """SQLite keeps deleted rows in two more places."""
    if site.engine.name == "sqlite":
        for copy in copies_from_before_upgrades(site.engine):
            copy.unlink(missing_ok=True)
        # The deletion stands, and the next one empties the journal.
        with suppress(sqlite3.OperationalError):
            empty_journal(site.engine)


def expire(site: Site) -> None:
    """Delete what is older than the retention period, if the site has one."""
    if site.settings.retention_days is None:
        return
    oldest = now() - timedelta(days=min(site.settings.retention_days, 365_000))
    deadline = time.monotonic() + ROUND_SECONDS
    old_cases = select(Case.id).where(Case.created_at < oldest).order_by(Case.created_at)
    # An upload that gave no case still holds the names of its files.
    old_uploads = select(Upload.id).where(
        Upload.created_at < oldest,
        Upload.status.in_(["done", "failed"]),
        ~parts.where_upload_has_a_case(),
    )
    with site.session() as db:
        for old, remove in ((old_cases, _delete_case), (old_uploads, originals.forget_if_empty)):
            expired = db.scalars(old.limit(ROUND_SIZE)).all()
            for one in takewhile(lambda _: time.monotonic() < deadline, expired):
                reserve.make_room(site.settings)
                remove(db, one)
                db.commit()
            if expired:
                _erase_copies(site)
