"""The explain task: one slice's heat by another of pytorch-grad-cam's methods."""

from drapnet.cases.images import ExplainPayload
from drapnet.cases.locking import lock_if_present
from drapnet.cases.pixels import load_pixels
from drapnet.imaging.preprocess import prepare
from drapnet.jobs.leases import Lease
from drapnet.model.gradcam import library_heat
from drapnet.store.tables.cases import Slice
from drapnet.store.tables.results import Result
from worker.tasks import models


def run(lease: Lease[ExplainPayload]) -> None:
    """It explains the model that made the result, which may no longer be the serving one."""
    site, asked = lease.site, lease.payload
    with site.session() as db:
        result, stored = db.get(Result, asked["result"]), db.get(Slice, asked["slice"])
    if result is None or stored is None:
        return
    bundle = models.of_version(site, result.model).bundle
    pixels = load_pixels(site.blobs, stored)
    prepared = prepare(pixels, stored.units == "hounsfield", bundle.manifest.preprocessing)
    grids = library_heat(bundle, prepared.image, asked["method"])
    with lease.finishing() as db:
        if lock_if_present(db, result.case_id):
            site.blobs.write(asked["blob"], grids.tobytes())
