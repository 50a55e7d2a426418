"""The parts that every site has."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import func, select

from app.doctor.findings import Finding, failed, ok, warning
from drapnet.errors import StorageAway
from drapnet.files.limits import GIGABYTE
from drapnet.jobs import job_queue
from drapnet.jobs.broker import broker_of
from drapnet.registry.bundles import key_of
from drapnet.registry.versions import serving_version
from drapnet.store import ownership, reserve
from drapnet.store.database import connect
from drapnet.store.migrations import current_revision, known_revisions
from drapnet.store.site import Site
from drapnet.store.tables.base import now
from drapnet.store.tables.jobs import Job
from drapnet.uploads import failures, readiness

LONG_WAIT_SECONDS = 600
READING = (job_queue.SLICES, job_queue.SCANS)


def database(site: Site) -> Iterator[Finding]:
    """It migrates nothing."""
    with connect(site.engine) as connection:
        revision = current_revision(connection)
    if revision is None:
        yield failed(
            "The database holds no site. Start `drapnet serve` once, or correct DRAPNET_DATA_DIR and "
            "DRAPNET_DATABASE_URL."
        )
    elif revision not in known_revisions():
        yield failed("A newer DRAPNet has used this database. Upgrade DRAPNet on this machine.")
    elif revision != known_revisions()[-1]:
        yield failed("The database is from an older DRAPNet. Make a backup, then run `drapnet migrate`.")
    else:
        with site.session() as db:
            readiness.check_database_and_commit(db)
        yield ok(f"{'SQLite' if site.engine.name == 'sqlite' else 'PostgreSQL'} takes writes.")


def broker(site: Site) -> Iterator[Finding]:
    try:
        broker_of(site).check()
    except Exception:
        yield failed(
            "The broker is not answering, so jobs start late. Start Redis, or correct the address and the "
            "password in DRAPNET_BROKER_URL."
        )
    else:
        yield ok("Redis answers." if site.settings.broker_url else "Named pipes in the data folder.")


def storage(site: Site) -> Iterator[Finding]:
    try:
        site.blobs.check()
    except StorageAway as away:
        yield failed(str(away))
    except OSError as error:
        yield failed(
            f"A file can't be stored and deleted ({error.strerror or error}). Check that the storage has "
            "room and that this account may read, write and delete there, and check DRAPNET_STORAGE_URL."
        )
    else:
        yield ok("A file was stored and deleted.")


def stored_files(site: Site) -> Iterator[Finding]:
    if foreign := ownership.foreign_marks(site):
        yield warning(ownership.advice(foreign))
    with site.session() as db:
        version = serving_version(db)
    try:
        site.blobs.read(key_of(version), 0, 1)
    except FileNotFoundError:
        yield failed(f"The model {version} is not in the storage. Correct DRAPNET_STORAGE_URL, or restore.")
    else:
        yield ok(f"The serving model, {version}, is in the storage.")


def disk(site: Site) -> Iterator[Finding]:
    needed = max(site.settings.min_free_bytes, reserve.FLOOR_BYTES)
    arrivals = site.blobs.scratch.parent
    for folder in sorted({site.settings.data_dir, arrivals}):
        if not folder.is_dir() or (folder != arrivals and arrivals.is_dir() and _one_disk(folder, arrivals)):
            continue
        free = shutil.disk_usage(folder).free
        room = f"{free / GIGABYTE:.1f} GB are free in {folder}."
        if free < needed:
            yield failed(f"{room} Uploads are refused. Delete cases, or enlarge the disk.")
        elif free < 2 * needed:
            yield warning(f"{room} Uploads will soon be refused. Delete cases, or enlarge the disk.")
        else:
            yield ok(room)


def _one_disk(folder: Path, other: Path) -> bool:
    return folder.stat().st_dev == other.stat().st_dev


def workers(site: Site) -> Iterator[Finding]:
    with site.session() as db:
        unserved = set(job_queue.QUEUES) - job_queue.served_queues(db)
        due = db.scalar(select(func.min(Job.run_after)).where(Job.state == "queued", Job.queue.in_(READING)))
        held = failures.held_count(db)
    if unserved - {job_queue.RETRAIN}:
        yield failed(
            f"No worker takes these queues: {', '.join(sorted(unserved))}. Start `drapnet serve` or "
            "`drapnet worker`. If one is running, read its log."
        )
    elif unserved:
        yield warning("No worker takes retraining. Start `drapnet worker --queue retrain` when you need it.")
    else:
        yield ok("Every queue has a worker.")
    if due and (seconds := (now() - due).total_seconds()) > LONG_WAIT_SECONDS:
        yield warning(f"An upload has waited {seconds / 60:.0f} minutes. Add a worker.")
    if held:
        yield warning(f"Failed uploads: {held}. Try them again under Admin, Failed uploads.")


def gpu(site: Site) -> Iterator[Finding]:
    """Of this machine. Workers elsewhere have their own."""
    if site.settings.device == "cpu":
        yield ok("DRAPNET_DEVICE is cpu.")
        return
    import torch

    from drapnet.model.device import choose_device, gpu_problem

    device = choose_device(site.settings.device)
    if device.type == "cuda":
        try:
            torch.ones(1, device=device).add_(1).item()
        except RuntimeError as error:
            cause = str(error).splitlines()[0]
            yield failed(f"The GPU can't compute ({cause}). Check `nvidia-smi`, or set DRAPNET_DEVICE=cpu.")
        else:
            yield ok(f"{torch.cuda.get_device_name(device)} works.")
    elif torch.cuda.is_available():
        yield warning(f"{gpu_problem(0)} The CPU is used. For more speed, install a newer GPU.")
    elif shutil.which("nvidia-smi"):
        yield warning(
            "torch sees no GPU, so the CPU is used. Update the driver, and install torch with CUDA."
        )
    else:
        yield ok("This machine has no GPU, so the CPU is used.")
