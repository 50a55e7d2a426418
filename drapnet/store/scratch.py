"""Temporary files: where they go, and when one counts as left behind."""

import shutil
import tempfile
from contextlib import suppress
from datetime import datetime, timedelta

from sqlalchemy import func, select

from drapnet.store.site import Site
from drapnet.store.tables.base import id_time, now
from drapnet.store.tables.jobs import Job


def use_roomiest(site: Site) -> None:
    """Send this process's temporary files to the data folder, unless TMPDIR has more room.

    TMPDIR is often a small file system in memory, and an archive may unpack to gigabytes.
    """
    folders = [str(site.settings.scratch_dir)]
    with suppress(FileNotFoundError):
        folders.append(tempfile.gettempdir())
    tempfile.tempdir = max(folders, key=lambda folder: shutil.disk_usage(folder).free // 2**20)


def settled_before(site: Site) -> datetime:
    """A file is written before its row, and a running job may yet use or name any that it has written."""
    with site.session() as db:
        oldest_lease = db.scalar(select(func.min(Job.lease)).where(Job.state == "running"))
    start = min(now(), id_time(oldest_lease)) if oldest_lease else now()
    return start - timedelta(seconds=site.settings.leftover_seconds)


def remove_older(site: Site, cutoff: datetime) -> None:
    """Delete the drafts and temporary folders that nothing has written to since `cutoff`."""
    for entry in {*site.blobs.scratch.glob("*"), *site.settings.scratch_dir.glob("*")}:
        with suppress(FileNotFoundError):
            if max(one.lstat().st_mtime for one in (entry, *entry.rglob("*"))) >= cutoff.timestamp():
                continue
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()
