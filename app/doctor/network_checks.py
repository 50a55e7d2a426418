"""The parts that an admin has configured: certificates, DICOM peers and sign-on."""

import ssl
from collections.abc import Iterator
from pathlib import Path

from app.doctor.findings import Finding, failed, ok, warning
from drapnet.accounts import provider
from drapnet.jobs import job_queue
from drapnet.pacs import checks
from drapnet.pacs.traffic import LISTENING
from drapnet.store.site import Site


def certificates(site: Site, cert: Path | None, key: Path | None) -> Iterator[Finding]:
    """`cert` and `key` are those of HTTPS, which are options of `serve` and so not in the settings."""
    problems = checks.certificate_problems(site.settings) + (_https_problems(cert, key) if cert else [])
    yield from map(failed, problems)
    if not problems:
        in_use = cert or site.settings.dicom_tls_cert or site.settings.dicom_tls_ca
        yield ok("They load, and do not expire soon." if in_use else "None is set.")
    if not cert and (site.settings.public_url or "").startswith("https:"):
        yield warning("The HTTPS certificate was not checked. Name it with --tls-cert and --tls-key.")


def _https_problems(cert: Path, key: Path | None) -> list[str]:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, key, password="")
    except OSError:
        return [f"{cert} and its key can't be used. They must be a matching PEM pair, with no passphrase."]
    return checks.date_problems(cert)


def peers(site: Site) -> Iterator[Finding]:
    with site.session() as db:
        found = checks.peer_problems(db)
        listening = LISTENING in job_queue.served_queues(db)
    for title, problem in sorted(found.items()):
        yield failed(f"{title}: {problem}") if problem else ok(f"{title} is well.")
    if not found:
        yield ok("None is named.")
    elif not listening:
        yield warning(
            "No DICOM listener runs, so no peer can send. Start `drapnet serve --dicom-port 11112`."
        )


def sign_on(site: Site) -> Iterator[Finding]:
    if site.settings.oidc_issuer:
        provider.address_to_ask(site.settings, "doctor", site.settings.public_url or "/", ask_again=False)
    yield ok("The provider answers." if site.settings.oidc_issuer else "Local accounts only.")
