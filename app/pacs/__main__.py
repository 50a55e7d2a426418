"""`python -m app.pacs`: the listener's process, for `drapnet serve --dicom-port` and for compose."""

import argparse
import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress

from sqlalchemy.exc import SQLAlchemyError

from app.pacs.listener import listen
from drapnet.errors import Refused
from drapnet.jobs import job_queue
from drapnet.logs import configure_logging
from drapnet.pacs import series
from drapnet.pacs.peers import OUR_AE_TITLE
from drapnet.pacs.traffic import LISTENING
from drapnet.store.site import Site, open_site
from drapnet.store.tables.base import new_id

BEAT_SECONDS = 5

log = logging.getLogger("app.pacs")


def run(host: str, port: int) -> None:
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    site, name = open_site(), f"listener {new_id()}"
    with site.session() as db:
        series.restart_quiet_periods(db)
        db.commit()
    server = listen(site, host, port)
    protocol = "DICOM over TLS" if site.settings.dicom_tls_cert else "DICOM"
    log.info("Listening for %s as %s on %s, port %s.", protocol, OUR_AE_TITLE, host, port)
    next_beat = 0.0
    while not stopping.is_set():
        if time.monotonic() >= next_beat:
            _report(site, name, [LISTENING])
            next_beat = time.monotonic() + BEAT_SECONDS
        time.sleep(0.2)
    # What was acknowledged is stored, and a sender repeats the rest.
    server.stop()
    _report(site, name, [])


def _report(site: Site, name: str, doing: list[str]) -> None:
    with suppress(SQLAlchemyError), site.session() as db:
        job_queue.report_alive_and_commit(db, name, doing, 3 * BEAT_SECONDS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m app.pacs", description="Receive DICOM for a site.")
    parser.add_argument("--host", default="127.0.0.1", help="0.0.0.0 lets other machines connect.")
    parser.add_argument("--port", type=int, default=11112)
    configure_logging("pacs")
    os.umask(0o077)
    try:
        run(**vars(parser.parse_args()))
    except Refused as refusal:
        sys.exit(str(refusal))
