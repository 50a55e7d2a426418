"""A registered version as the site's evidence judges it: with the patients and images that it learnt from."""

import io
import zipfile
from functools import lru_cache

from sqlalchemy.orm import Session

from drapnet.labelled.identity import Learnt, site_secret
from drapnet.model.manifest import MANIFEST_FILE, Manifest
from drapnet.registry import bundles, versions
from drapnet.store.blobs import Blobs
from drapnet.store.site import site_of
from drapnet.validation.evidence import Model


def judged_model(db: Session, version: str | None = None) -> Model:
    """By default, the serving version."""
    version = versions.find(db, version).version if version else versions.serving_version(db)
    return Model(version, _learnt(site_of(db).blobs, version, site_secret(db)))


@lru_cache(maxsize=4)
def _learnt(blobs: Blobs, version: str, secret: bytes) -> Learnt:
    with zipfile.ZipFile(io.BytesIO(blobs.read(bundles.key_of(version)))) as bundle:
        return Learnt(Manifest.model_validate_json(bundle.read(MANIFEST_FILE)).seen, secret)
