"""The registry's models, loaded once in each worker."""

import logging
import threading
from functools import lru_cache

from drapnet.diagnosis.diagnoser import Diagnoser
from drapnet.registry.bundles import checkout
from drapnet.registry.versions import serving_version
from drapnet.store.site import Site

log = logging.getLogger(__name__)

_loading = threading.Lock()


def serving(site: Site) -> Diagnoser:
    """Asked for each job, which is how a promotion takes effect without a restart."""
    with site.session() as db:
        version = serving_version(db)
    return of_version(site, version)


def of_version(site: Site, version: str) -> Diagnoser:
    with _loading:
        return _load(site, version)


@lru_cache(maxsize=2)
def _load(site: Site, version: str) -> Diagnoser:
    with checkout(site.blobs, version) as folder:
        diagnoser = Diagnoser(folder, site.settings.device)
    log.info("Loaded model %s on %s.", version, diagnoser.device)
    return diagnoser
