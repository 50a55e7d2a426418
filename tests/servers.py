"""Throw-away PostgreSQL, Redis and SeaweedFS servers on loopback, for tests and benchmarks.

pyproject.toml loads this module as a pytest plugin, so every test sees its fixtures.
"""

import json
import os
import random
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
HOST = "127.0.0.1"
TOOLS = ROOT / ".tools"

# Without this, an S3 client that lacks a key asks the cloud's metadata address for one.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

_ports_given = set()


def missing(what):
    """Skip the test for lack of `what`; in CI, where everything is installed, fail it."""
    reason = f"{what} is not installed. `make tools` installs it."
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def program(name):
    """The path of an installed program."""
    postgres_folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [TOOLS / "conda" / "bin", os.environ["PATH"], "/usr/sbin", *postgres_folders]
    return shutil.which(name, path=os.pathsep.join(map(str, folders))) or missing(name)


def free_port():
    """A port below the ephemeral range, so that no outgoing connection takes it during a restart."""
    for port in random.SystemRandom().sample(range(12_000, 32_000), 200):
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        if port not in _ports_given:
            _ports_given.add(port)
            return port
    raise RuntimeError("No free port on loopback.")


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def wait_until(condition, what, seconds=90):
    """Poll until `condition()` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(0.05)
    return answer


class Process:
    """A program in a process group of its own. As a context manager it is started, then killed."""

    def __init__(self, command, log, ready=lambda: True, **popen_options):
        self.command = [str(word) for word in command]
        self.log = Path(log)
        self.ready = ready
        self.popen_options = popen_options
        self.popen = None

    def start(self, wait=True):
        with self.log.open("ab") as log:
            self.popen = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self.popen_options,
            )
        if wait:
            self.wait_until_ready()

    def wait_until_ready(self):
        def ready():
            if self.popen.poll() is not None:
                raise RuntimeError(f"{self.command[0]} stopped early:\n{self.output()[-4000:]}")
            return self.ready()

        wait_until(ready, self.command[0], seconds=180)

    def output(self):
        return self.log.read_text(errors="replace")

    def stop(self, how=signal.SIGTERM):
        """Signal the program itself, and return its exit status."""
        self.popen.send_signal(how)
        return self.popen.wait(120)

    def kill(self):
        """SIGKILL the program and its children."""
        if self.popen.returncode is None:
            os.killpg(self.popen.pid, signal.SIGKILL)
            self.popen.wait()

    def __enter__(self):
        with ExitStack() as stack:
            self.start(wait=False)
            stack.callback(self.kill)
            self.wait_until_ready()
            stack.pop_all()
        return self

    def __exit__(self, *error):
        self.kill()


class Postgres(Process):
    def __init__(self, folder, password=None, port=None, arguments=()):
        # PostgreSQL refuses to run as root.
        account = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
        self.port = port or free_port()
        self.password = password or secrets.token_hex(8)
        password_file = folder / "password"
        password_file.write_text(self.password)
        if account:
            shutil.chown(folder, "nobody")
            shutil.chown(password_file, "nobody")
        options = ["--username=drapnet", f"--pwfile={password_file}", "--auth=scram-sha-256", "--no-sync"]
        initdb = [program("initdb"), *options, "--encoding=UTF8", "--locale=C.UTF-8", folder / "data"]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, cwd=folder, **account)
        command = [program("postgres"), "-D", folder / "data", "-h", HOST, "-p", self.port, "-k", ""]
        settings = ["-c", "fsync=off", "-c", "max_connections=200", *arguments]
        super().__init__([*command, *settings], folder / "log", self._answers, cwd=folder, **account)

    def _answers(self):
        command = [program("pg_isready"), "-q", "-h", HOST, "-p", str(self.port), "-U", "drapnet"]
        return subprocess.run([*command, "-d", "postgres"]).returncode == 0

    def new_database(self, name=None):
        """Create an empty database, and return its SQLAlchemy URL."""
        import psycopg

        name = name or f"test_{secrets.token_hex(6)}"
        address = f"drapnet:{self.password}@{HOST}:{self.port}"
        with psycopg.connect(f"postgresql://{address}/postgres", autocommit=True) as connection:
            connection.execute(f'CREATE DATABASE "{name}"')
        return f"postgresql+psycopg://{address}/{name}"

    def kill(self):
        """Stop without a checkpoint. Each backend has its own process group, which SIGKILL would miss."""
        self.stop(signal.SIGQUIT)


class Redis(Process):
    """Keeps nothing on disk, so a restart empties it."""

    DATABASES = 1024

    def __init__(self, folder):
        self.port = free_port()
        self._unused = iter(range(self.DATABASES))
        address = ["--bind", HOST, "--port", self.port]
        command = [program("redis-server"), *address, "--save", "", "--databases", self.DATABASES]
        super().__init__(command, folder / "log", lambda: listening(self.port), cwd=folder)

    def new_database(self):
        return f"redis://{HOST}:{self.port}/{next(self._unused)}"


class Seaweed(Process):
    """An S3 server. `environment` holds the variables that point a client at it."""

    def __init__(self, folder):
        self.port = free_port()
        self.endpoint = f"http://{HOST}:{self.port}"
        self.key, self.secret = secrets.token_hex(8), secrets.token_hex(16)
        self.environment = {
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        credentials = [{"accessKey": self.key, "secretKey": self.secret}]
        identity = {"name": "drapnet", "credentials": credentials, "actions": ["Admin", "Read", "Write"]}
        self.reader_key = secrets.token_hex(8)
        may_read = [{"accessKey": self.reader_key, "secretKey": self.secret}]
        reader = {"name": "reader", "credentials": may_read, "actions": ["Read", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity, reader]}))
        ports = [f"-{part}.port={free_port()}" for part in ("master", "volume", "filer")]
        self._grpc_ports = {part: free_port() for part in ("master", "volume", "filer", "s3")}
        ports += [f"-{part}.port.grpc={port}" for part, port in self._grpc_ports.items()]
        command = [
            *(program("weed"), "-logtostderr=true", "server", f"-dir={folder}"),
            *(f"-ip={HOST}", f"-ip.bind={HOST}", *ports),
            *("-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64"),
            *("-volume.max=500", "-volume.minFreeSpace=100MiB", f"-filer.localSocket={folder}/filer.sock"),
            *("-s3", f"-s3.ip.bind={HOST}", f"-s3.port={self.port}", "-s3.port.iceberg=0"),
            *(f"-s3.config={folder}/s3.json", f"-s3.localSocket={folder}/s3.sock"),
        ]
        super().__init__(command, folder / "log", lambda: listening(self.port), cwd=folder)

    def kill(self):
        super().kill()
        # SeaweedFS has no option for where these go.
        for part, port in self._grpc_ports.items():
            Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)

    def client(self):
        import botocore.session

        return botocore.session.Session().create_client(
            "s3",
            region_name="us-east-1",
            endpoint_url=self.endpoint,
            aws_access_key_id=self.key,
            aws_secret_access_key=self.secret,
        )

    def new_bucket(self):
        """Create an empty bucket, and return its URL."""
        name = f"test-{secrets.token_hex(6)}"
        self.client().create_bucket(Bucket=name)
        return f"s3://{name}"


@contextmanager
def running(kind, **options):
    """Run a Postgres, Redis or Seaweed in a folder of its own."""
    with tempfile.TemporaryDirectory(prefix="drapnet-") as folder, kind(Path(folder), **options) as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with running(Postgres) as server:
        yield server


@pytest.fixture(scope="session")
def redis_server():
    with running(Redis) as server:
        yield server


@pytest.fixture(scope="session")
def seaweed():
    with running(Seaweed) as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()


@pytest.fixture
def redis_url(redis_server):
    return redis_server.new_database()


@pytest.fixture
def s3_url(seaweed, monkeypatch):
    """An empty bucket, with this process's environment pointing at its server."""
    for name, value in seaweed.environment.items():
        monkeypatch.setenv(name, value)
    return seaweed.new_bucket()
