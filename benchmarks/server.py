"""A real `drapnet serve` for a benchmark to talk to."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

DRAPNET = str(Path(sys.executable).with_name("drapnet"))
PASSWORD = secrets.token_urlsafe(16)
START_SECONDS = 300
STOP_SECONDS = 30


@dataclass
class Server:
    """A site that is ready to diagnose. `token` is an admin's."""

    url: str
    data_dir: Path
    env: Mapping[str, str]
    process: subprocess.Popen[bytes]
    seconds_to_ready: float
    token: str = ""

    def client(self, token: str | None = None) -> httpx.Client:
        headers = {"Authorization": f"Bearer {token or self.token}"}
        return httpx.Client(base_url=self.url, headers=headers, timeout=600, trust_env=False)

    def drapnet(self, *args: str, stdin: str | None = None) -> str:
        """Run a command against this site, and give what it printed."""
        command = [DRAPNET, *args]
        done = subprocess.run(
            command, env=self.env, input=stdin, stdout=subprocess.PIPE, text=True, check=True
        )
        return done.stdout.strip()

    def add_user(self, name: str, role: str) -> str:
        """Make an account whose password is PASSWORD, and give its token."""
        self.drapnet("users", "add", name, "--role", role, "--password-stdin", stdin=PASSWORD)
        return self.drapnet("tokens", "create", name)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(
    command: Sequence[str], ready_url: str, env: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Start an HTTP server, wait until `ready_url` answers 200, and stop it afterwards."""
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True) as process,
    ):
        try:
            if not _becomes_ready(process, ready_url):
                log.seek(0)
                raise RuntimeError(
                    f"{' '.join(command)} did not start:\n{log.read().decode(errors='replace')}"
                )
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(STOP_SECONDS)
            # Whatever the server left running would slow the next measurement.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _becomes_ready(process: subprocess.Popen[bytes], url: str) -> bool:
    deadline = time.monotonic() + START_SECONDS
    with httpx.Client(trust_env=False) as http:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if http.get(url).is_success:
                    return True
            time.sleep(0.1)
    return False


@contextmanager
def serve(
    env: Mapping[str, str] | None = None, data_dir: Path | None = None, args: Sequence[str] = ()
) -> Iterator[Server]:
    """Run `drapnet serve` on a free port, in `data_dir` or else in a folder that is deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix="drapnet-benchmark-") as scratch:
        folder, port = data_dir or Path(scratch, "data"), free_port()
        # The caller's own settings could point at a site with real cases.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("DRAPNET_")}
        variables = {**inherited, "DRAPNET_DATA_DIR": str(folder), **(env or {})}
        url, started = f"http://127.0.0.1:{port}", time.perf_counter()
        with running([DRAPNET, "serve", "--port", str(port), *args], f"{url}/readyz", variables) as process:
            server = Server(url, folder, variables, process, time.perf_counter() - started)
            server.token = server.add_user(f"benchmark-{port}", "admin")
            yield server
