"""`drapnet backup` and `drapnet restore`."""

import fcntl
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Annotated

import typer

from drapnet.errors import Refused
from drapnet.settings import Settings
from drapnet.store.backup.archive import Manifest
from drapnet.store.backup.restore import restore as restore_site
from drapnet.store.backup.write import back_up
from drapnet.store.site import Site, open_site

PIPE = Path("-")
DRAFT = ".drapnet-backup-draft"


def backup(file: Annotated[Path, typer.Argument(help="A new file, or - for standard output.")]) -> None:
    """Save the cases, files, votes, accounts and models. The site may go on running."""
    site = Site(Settings())
    with _tidy_on_signal(), _explained("The backup failed"), _new_file(file) as out:
        manifest, lost = back_up(site, out)
    print(f"Backed up {_contents(manifest)}. It holds patient data: keep it safe.", file=sys.stderr)
    if lost:
        raise Refused(
            f"The site's storage has lost {len(lost)} files, such as {min(lost)}. All else is saved."
        )


def restore(
    file: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, allow_dash=True, help="A backup, or - for a pipe.")
    ],
) -> None:
    """Fill an empty site from a backup, whichever database and storage it came from."""
    site = open_site()
    with (
        _tidy_on_signal(),
        _explained("Nothing was restored"),
        _seekable(file, site.settings.scratch_dir) as source,
    ):
        print(f"Restored {_contents(restore_site(site, source))}.")


def _contents(manifest: Manifest) -> str:
    counts = {"case": manifest.rows["cases"], "account": manifest.rows["users"], "file": len(manifest.files)}
    cases, accounts, files = (f"{count} {noun}{'' if count == 1 else 's'}" for noun, count in counts.items())
    return f"{cases}, {accounts} and {files}, as of {manifest.created_at:%Y-%m-%d %H:%M} UTC"


@contextmanager
def _explained(outcome: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refused(f"{outcome}: {error}") from None


@contextmanager
def _new_file(file: Path) -> Iterator[IO[bytes]]:
    """A file that only its owner can read, and that appears once it is whole."""
    if file == PIPE:
        yield sys.stdout.buffer
        return
    if file.exists():
        raise Refused(f"{file} exists. Give the backup a new name.")
    _remove_abandoned_drafts(file.parent)
    with tempfile.NamedTemporaryFile(dir=file.parent, prefix=".", suffix=DRAFT, delete=False) as draft:
        try:
            fcntl.flock(draft, fcntl.LOCK_EX)
            yield draft
            draft.flush()
            os.fsync(draft.fileno())
            Path(draft.name).replace(file)
        finally:
            Path(draft.name).unlink(missing_ok=True)


def _remove_abandoned_drafts(folder: Path) -> None:
    """A backup that was killed outright could not remove its own. One that still runs holds its lock."""
    for path in folder.glob(f".*{DRAFT}"):
        with suppress(OSError), path.open("r+b") as draft:
            fcntl.flock(draft, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if path.stat().st_size:
                path.unlink()


@contextmanager
def _tidy_on_signal() -> Iterator[None]:
    """Python's default is to die on the spot, with no `finally`."""
    numbers = (signal.SIGTERM, signal.SIGHUP)
    earlier = {number: signal.getsignal(number) for number in numbers}
    for number in numbers:
        # Under nohup, SIGHUP stays ignored.
        if earlier[number] == signal.SIG_DFL:
            signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def _seekable(file: Path, scratch: Path) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile(dir=scratch) if file == PIPE else file.open("rb") as source:
        if file == PIPE:
            shutil.copyfileobj(sys.stdin.buffer, source)
        yield source
