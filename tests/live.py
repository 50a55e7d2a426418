"""A real `drapnet serve` in a folder of its own."""

import os
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx

from drapnet.accounts import tokens, users
from drapnet.jobs import job_queue
from drapnet.registry.versions import register_shipped_and_commit
from drapnet.settings import Settings
from drapnet.store.site import open_site
from tests.servers import HOST, Process, free_port
from worker.runtime import runner

PASSWORD = "correct horse battery"
DRAPNET = [sys.executable, "-m", "app.cli.main"]


def environment(**settings):
    """This process's environment, with only the given DRAPNET_* settings."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("DRAPNET_")}
    return inherited | {f"DRAPNET_{name.upper()}": str(value) for name, value in settings.items()}


def token_for(site, role, name=None, password=None):
    """A new token for the account `name` (by default, the role's name), which is added if need be."""
    with site.session() as db:
        user = users.find(db, name or role) or users.add(db, name or role, role, password)
        _, secret = tokens.create(db, user)
        db.commit()
        return user, secret


def run_due(site):
    """Do all due jobs in this thread. No heartbeat runs here, so the leases are made long."""
    site.settings.lease_seconds, site.settings.retry_seconds = 3600, 0
    with site.session() as db:
        register_shipped_and_commit(db, site.blobs)
        while due := job_queue.due_queues(db):
            for queue in due:
                runner.run(runner.claim(site, queue))


class Live(Process):
    def __init__(self, folder, *arguments, until="/readyz", **settings):
        settings = {"data_dir": Path(folder, "site"), "min_free_bytes": 0, **settings}
        self.port = free_port()
        self.url = f"http://{HOST}:{self.port}"
        self.env = environment(**settings)
        self.site = open_site(Settings(**settings))
        command = [*DRAPNET, "serve", "--port", self.port, "--processes", 1, *arguments]
        super().__init__(command, Path(folder, "log"), lambda: self.answers(until), env=self.env)

    def answers(self, path="/readyz"):
        try:
            # Loading the certificates for each poll would slow the start that it waits for.
            return httpx.get(self.url + path, verify=False).status_code == 200
        except httpx.TransportError:
            return False

    def client(self, role="senior", name=None):
        """An HTTP client with that account's token. The account can also sign in with PASSWORD."""
        user, token = token_for(self.site, role, name, PASSWORD)
        client = httpx.Client(base_url=self.url, headers={"Authorization": f"Bearer {token}"}, timeout=120)
        client.user = user
        return client


@contextmanager
def serving(folder, *arguments, **settings):
    """`arguments` go to `drapnet serve`, and `settings` are fields of Settings."""
    with Live(folder, *arguments, **settings) as live:
        try:
            yield live
        finally:
            live.stop(signal.SIGTERM)
            live.site.close()
