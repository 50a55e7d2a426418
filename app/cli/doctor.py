"""`drapnet doctor`."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from app.doctor import network_checks, site_checks
from app.doctor.findings import Finding, failed
from drapnet.errors import Refused, StorageAway
from drapnet.settings import Settings
from drapnet.store.outages import outage_of
from drapnet.store.site import Site

Check = Callable[[Site], Iterable[Finding]]


def doctor(
    tls_cert: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Also check this HTTPS certificate.")
    ] = None,
    tls_key: Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="Its key.")] = None,
) -> None:
    """Check every part of the site from this machine, and say what to do about each failure."""
    site = Site(Settings())
    # name, check, and the checks that it builds on
    checks: list[tuple[str, Check, set[str]]] = [
        ("Database", site_checks.database, set()),
        ("Broker", site_checks.broker, set()),
        ("Storage", site_checks.storage, set()),
        ("Model", site_checks.stored_files, {"Database", "Storage"}),
        ("Disk", site_checks.disk, set()),
        ("Workers", site_checks.workers, {"Database"}),
        ("GPU", site_checks.gpu, set()),
        ("Certificates", partial(network_checks.certificates, cert=tls_cert, key=tls_key), set()),
        ("Peers", network_checks.peers, {"Database"}),
        ("Sign-on", network_checks.sign_on, set()),
    ]
    # Libraries would log the same failures between our lines.
    logging.basicConfig(handlers=[logging.NullHandler()])
    broken: set[str] = set()
    for name, check, needs in checks:
        if needs & broken:
            print(f"{'skipped':8} {name}: Mend the {min(needs & broken).lower()} first.")
            continue
        for finding in _findings(check, site):
            print(f"{finding.level:8} {name}: {finding.words}", flush=True)
            if finding.level == "FAILED":
                broken.add(name)
    site.close()
    raise typer.Exit(1 if broken else 0)


def _findings(check: Check, site: Site) -> Iterator[Finding]:
    """One check's error must not stop the others."""
    try:
        yield from check(site)
    except (Refused, StorageAway) as refusal:
        yield failed(str(refusal))
    except Exception as error:
        yield failed(str(outage_of(error) or f"The check stopped on {type(error).__name__}. Read the logs."))
