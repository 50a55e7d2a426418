"""Entering versions in the registry, and finding the one that serves."""

import hashlib
from pathlib import Path
from typing import Any

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from drapnet.errors import Conflict, NotFound, Unavailable
from drapnet.model.manifest import SHIPPED, Manifest
from drapnet.registry import bundles
from drapnet.store.blobs import Blobs
from drapnet.store.tables.registry import ModelChange, ModelVersion, Origin

_SERVING = select(ModelChange.version).order_by(ModelChange.number.desc()).limit(1)


def serving_version(db: Session) -> str:
    """Cheap enough to ask before every job, which is how workers learn of a promotion."""
    if version := db.scalar(_SERVING):
        return version
    raise Unavailable("No model is installed yet. Start `drapnet serve` or `drapnet worker` once.")


def find(db: Session, version: str) -> ModelVersion:
    if found := db.get(ModelVersion, version):
        return found
    raise NotFound("There is no such model version. `drapnet models list` shows them.")


def origin_of(db: Session, version: str) -> str:
    """The shipped or added version that this one was retrained from, or else itself."""
    found = find(db, version)
    return found.parent if found.origin == "retrained" and found.parent else version


def enter(
    db: Session, blobs: Blobs, folder: Path, origin: Origin, data: dict[str, Any] | None = None
) -> ModelVersion:
    """Add a bundle as a candidate, in the caller's transaction. The same bundle again changes nothing."""
    manifest = Manifest.load(folder)
    packed = bundles.pack(folder)
    digest = hashlib.sha256(packed).hexdigest()
    if known := db.get(ModelVersion, manifest.version):
        if known.digest != digest:
            raise Conflict(
                f"Another model is already registered as {manifest.version}. "
                "Give this one another `version` in its manifest.json."
            )
        return known
    entry = ModelVersion(
        version=manifest.version,
        origin=origin,
        parent=manifest.parent,
        digest=digest,
        data=data or {"patients": len(manifest.seen.patients), "slices": len(manifest.seen.pictures)},
        recipe=manifest.recipe,
        scores=manifest.evaluation,
    )
    db.add(entry)
    # The row goes first, so that the loser of a race for the name never overwrites the winner's blob.
    db.flush()
    blobs.write(bundles.key_of(manifest.version), packed)
    return entry


def register_shipped(db: Session, blobs: Blobs, folder: Path = SHIPPED) -> None:
    """On a new site the package's model serves. After an upgrade it is only a candidate. Commits."""
    if db.get(ModelVersion, Manifest.load(folder).version):
        return
    try:
        entry = enter(db, blobs, folder, "shipped")
        if db.scalar(_SERVING) is None:
            db.add(ModelChange(number=1, version=entry.version, action="install"))
        db.commit()
    except IntegrityError:
        db.rollback()  # Another process of this site started at the same moment, and did it.
