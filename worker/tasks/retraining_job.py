"""A long job's progress, and the finished parts that it picks up again after its worker dies."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch

from drapnet.files.parallel import allowed_cores
from drapnet.jobs.leases import Lease
from drapnet.labelled.identity import site_secret
from drapnet.model.bundle import Bundle
from drapnet.registry.bundles import checkout
from drapnet.registry.runs import CHECKPOINTS


class RetrainingJob:
    def __init__(self, lease: Lease) -> None:
        # Diagnosis goes on beside it, and threads that must share a core spin while they wait for each other.
        torch.set_num_threads(max(1, allowed_cores() // 2))
        self.lease = lease
        self.site = lease.site
        self.folder = f"{CHECKPOINTS}/{lease.id}"
        with self.site.session() as db:
            self.secret = site_secret(db)

    def report(self, **progress: Any) -> None:
        """Update fields of `runs.Run`. It raises when the job is cancelled or its worker stops."""
        self.lease.progress(**self.lease.last_progress | progress)

    def begin(self, stage: str, total: int = 0) -> None:
        self.report(stage=stage, done=0, total=total)

    def kept(self, name: str, compute: Callable[[], bytes]) -> bytes:
        """What an earlier attempt computed under this name, or else `compute()`, stored for the next."""
        key = f"{self.folder}/{name}"
        with suppress(FileNotFoundError):
            return self.site.blobs.read(key)
        self.site.blobs.write(key, computed := compute())
        return computed

    def bundle(self, version: str) -> Bundle:
        with checkout(self.site.blobs, version) as folder:
            return Bundle.load(folder)
