"""Entering versions in the registry, and finding the one that serves."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from drapnet import audit
from drapnet.errors import Conflict, NotFound, Unavailable
from drapnet.labelled.identity import keyed, site_secret
from drapnet.model.manifest import MANIFEST_FILE, SHIPPED, Manifest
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
    seen = manifest.seen
    entry = ModelVersion(
        version=manifest.version,
        origin=origin,
        parent=manifest.parent,
        digest=digest,
        data=data or {"patients": len(seen.patients + seen.keyed_patients), "slices": len(seen.pictures)},
        recipe=manifest.recipe,
        scores=manifest.evaluation,
    )
    db.add(entry)
    # The row goes first, so that the loser of a race for the name never overwrites the winner's blob.
    db.flush()
    blobs.write(bundles.key_of(manifest.version), packed)
    return entry


def register_shipped_and_commit(db: Session, blobs: Blobs, folder: Path = SHIPPED) -> None:
    """Enter the package's model. It serves, unless the site has ever promoted one of its own."""
    if db.get(ModelVersion, Manifest.load(folder).version):
        return
    try:
        entry = enter(db, blobs, folder, "shipped")
        _key_patients(db, blobs)
        last = db.scalar(select(func.max(ModelChange.number)))
        own = select(ModelChange.number).join(ModelVersion).where(ModelVersion.origin != "shipped")
        if last is None:
            db.add(ModelChange(number=1, version=entry.version, action="install"))
        elif db.scalar(own.limit(1)) is None:
            audit.record(db, None, "model_upgrade", version=entry.version, replaces=serving_version(db))
            db.add(ModelChange(number=last + 1, version=entry.version, action="upgrade", back=last))
        db.commit()
    except IntegrityError:
        db.rollback()  # Another process of this site started at the same moment, and did it.


def _key_patients(db: Session, blobs: Blobs) -> None:
    """Bundles that DRAPNet 0.1 made hold plain digests of the site's patients, which can be guessed."""
    secret = site_secret(db)
    for version in db.scalars(select(ModelVersion.version).where(ModelVersion.origin != "shipped")).all():
        with suppress(FileNotFoundError), bundles.checkout(blobs, version) as folder:
            manifest = Manifest.load(folder)
            if plain := manifest.seen.patients:
                manifest.seen.keyed_patients += sorted(keyed(secret, digest) for digest in plain)
                manifest.seen.patients = []
                (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")
                blobs.write(bundles.key_of(version), bundles.pack(folder))
