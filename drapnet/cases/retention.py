"""Delete cases with their files: on an admin's word, or by age."""

import time
from datetime import timedelta

from sqlalchemy import delete, exists, select
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.cases import originals
from drapnet.cases.pixels import case_prefix
from drapnet.store.site import Site, site_of
from drapnet.store.tables.accounts import User
from drapnet.store.tables.base import now
from drapnet.store.tables.cases import Case
from drapnet.store.tables.uploads import Upload

ROUND_SECONDS = 20
"""A backlog is cleared over several rounds, so that a worker's other chores get their turn."""
ROUND_SIZE = 5000


def delete_case_and_commit(db: Session, case_id: str, admin: User | None = None) -> None:
    """Its slices, results, votes and feedback go too. With no admin, the reason is its age."""
    originals.forget_files_of(db, case_id)
    upload_id = db.scalar(delete(Case).where(Case.id == case_id).returning(Case.upload_id))
    if upload_id is not None:
        originals.forget_if_empty(db, upload_id)
        audit.record(db, admin, "delete" if admin else "expire", case_id)
        db.flush()
        # Before the commit: a failure then leaves a case to delete again, never files that nothing points to.
        site_of(db).blobs.delete_tree(case_prefix(case_id))
    db.commit()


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
        ~exists().where(Case.upload_id == Upload.id),
    )
    with site.session() as db:
        for old, remove in ((old_cases, delete_case_and_commit), (old_uploads, originals.forget_if_empty)):
            for one in db.scalars(old.limit(ROUND_SIZE)).all():
                if time.monotonic() > deadline:
                    return
                remove(db, one)
                db.commit()
