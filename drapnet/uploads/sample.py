"""A synthetic scan, for a newcomer who has no CT at hand."""

from sqlalchemy.orm import Session

from drapnet.store.site import site_of
from drapnet.store.tables.accounts import User
from drapnet.store.tables.uploads import Upload
from drapnet.uploads import intake


def submit_sample_and_commit(db: Session, user: User) -> Upload:
    """It is marked as synthetic, so it counts in no training and no statistics."""
    from drapnet.phantom.files import scan_files

    intake.check_disk(site_of(db))
    intake.check_queue(db)
    return intake.submit_files_and_commit(
        db, scan_files("COVID-19", size=384, slices=32), user, synthetic=True
    )
