"""`drapnet serve`."""

import os
import socket
import threading
from pathlib import Path
from typing import Annotated

import typer

from app.cli.sizing import this_machine
from app.cli.supervisor import Supervisor
from drapnet.accounts import set_up
from drapnet.errors import Refused
from drapnet.logs import configure_logging
from drapnet.memory import loading_for_good
from drapnet.store.site import open_site

PemFile = Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="A PEM file, for HTTPS.")]


def serve(
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines connect.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port of the pages and the API.")] = 8000,
    dicom_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Receive DICOM on this port.")
    ] = None,
    dicom_host: Annotated[str | None, typer.Option(help="The address for DICOM. By default, --host.")] = None,
    tls_cert: PemFile = None,
    tls_key: PemFile = None,
    worker: Annotated[bool, typer.Option(help="With --no-worker, run `drapnet worker` elsewhere.")] = True,
    processes: Annotated[
        int | None,
        typer.Option(
            min=1, max=64, help="API processes, and as many workers. By default, as the machine allows."
        ),
    ] = None,
) -> None:
    """Run the web service with its worker. The first start prints a link that creates the admin."""
    if tls_key and not tls_cert:
        raise Refused("--tls-key needs --tls-cert too.")
    configure_logging("web")
    os.umask(0o077)
    listener = _listen(host, port)
    site = open_site()
    stopping = threading.Event()
    machine = this_machine()
    with Supervisor(give_up=stopping.set) as supervisor:
        if worker:
            _keep_workers(supervisor, processes or machine.workers(), machine.cores)
        if dicom_port:
            supervisor.keep(
                "DICOM listener", "app.pacs", "--host", dicom_host or host, "--port", str(dicom_port)
            )
        # Imported only now, so that it loads while the worker does.
        with loading_for_good():
            from app.web.request_log import PROCESS_VARIABLE
            from app.web.server import Server

        url = site.settings.public_url or _url(host, listener.getsockname()[1], bool(tls_cert))
        with site.session() as db:
            link = set_up.new_link_and_commit(db, url)
        greeting = f"DRAPNet is at {url}" + (f"\nOpen this link to create the admin: {link}" if link else "")
        server = Server(site, stopping, greeting, tls_cert, tls_key)
        for number in range(2, (processes or machine.api_processes()) + 1):
            shared = map(str, (listener.fileno(), tls_cert or "", tls_key or ""))
            own = {PROCESS_VARIABLE: str(number)}
            supervisor.keep("API process", "app.web.server", *shared, env=own, pass_fds=(listener.fileno(),))
        server.run([listener])
    if supervisor.failed:
        raise Refused(f"The {supervisor.failed} could not start, for the reason above.")


def _keep_workers(supervisor: Supervisor, workers: int, cores: int) -> None:
    """The first takes every queue, with all the cores for a scan. The others share the single slices."""
    supervisor.keep("worker", "app.cli.main", "worker")
    share = {"OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS") or str(max(1, cores // workers))}
    for _ in range(workers - 1):
        # A small GPU may have no room for them all.
        supervisor.keep("extra worker", "app.cli.main", "worker", "--queue", "slices", spare=True, env=share)


def _listen(host: str, port: int) -> socket.socket:
    """Bound first, so that a port in use is reported at once. It takes no connection until the app is up."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        raise Refused(f"Can't listen on {host}:{port} ({error.strerror}). Choose another --port.") from None
    return listener


def _url(host: str, port: int, secure: bool) -> str:
    name = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return f"{'https' if secure else 'http'}://{name}:{port}"
