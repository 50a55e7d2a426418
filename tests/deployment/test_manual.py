"""The commands of the README and the operator's pages, run as they are printed.

Only the port differs. pip is offline, and finds the libraries of the running Python.
"""

import os
import re
import shlex
import subprocess
import sysconfig

import httpx
import pytest

from tests.deployment.containers import BARE, OFFLINE_PIP, compose_config, copy_context
from tests.docs.manual import PAGES, blocks, code
from tests.live import PASSWORD
from tests.servers import HOST, ROOT, Process, free_port, program, wait_until

INSTALL, BACKUP = "docs/operators/install.md", "docs/operators/backup-and-upgrade.md"


class Newcomer:
    """Someone with a copy of the sources, an empty home folder, and none of our settings."""

    def __init__(self, home):
        self.clone, self.port = home / "clone", free_port()
        copy_context(self.clone)
        python = {
            "PATH": f"{sysconfig.get_path('scripts')}:{BARE['PATH']}",
            "PYTHONPATH": sysconfig.get_path("purelib"),
        }
        env = BARE | OFFLINE_PIP | python | {"HOME": str(home), "DRAPNET_MIN_FREE_BYTES": "0"}
        self.place = {"cwd": self.clone, "env": env}
        self.url = f"http://{HOST}:{self.port}"

    def types(self, script):
        script = ". .venv/bin/activate\n" + script.replace("http://127.0.0.1:8000", self.url)
        done = subprocess.run(
            ["bash", "-ec", script], capture_output=True, text=True, timeout=180, **self.place
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr


@pytest.fixture(scope="module")
def newcomer(tmp_path_factory):
    """They have followed the install page, and their site runs."""
    home = tmp_path_factory.mktemp("home")
    newcomer = Newcomer(home)
    script = blocks(INSTALL)[0].replace("drapnet serve", f"exec drapnet serve --port {newcomer.port}")
    server = Process(["bash", "-ec", script], home / "log", **newcomer.place)
    server.ready = lambda: "/set-up#" in server.output()
    with server:
        assert f"DRAPNet is at {newcomer.url}" in server.output()
        link, token = re.search(r"(http\S+/set-up)#(\S+)", server.output()).groups()
        form = {"token": token, "name": "admin", "password": PASSWORD}
        httpx.post(link, json=form, timeout=60).raise_for_status()
        wait_until(lambda: httpx.get(f"{newcomer.url}/readyz", timeout=60).is_success, "the worker", 180)
        yield newcomer
        assert server.stop() == 0


def test_the_doctor_finds_a_new_site_well(newcomer):
    assert newcomer.types("command -v drapnet").startswith(str(newcomer.clone))
    assert {line.split()[0] for line in newcomer.types(blocks(INSTALL)[1]).splitlines()} == {"ok"}


def test_the_quick_start_reads_a_phantom_and_draws_it(newcomer):
    assert "Abnormal" in newcomer.types(blocks("README.md")[1])
    assert list(newcomer.clone.glob("pictures/*/*mask*"))


def test_a_backup_restores(newcomer):
    backup, restore = (block for block in blocks(BACKUP) if ".zip" in block and "docker" not in block)
    assert re.search(r"Backed up (.* files?).*Restored \1", newcomer.types(backup + restore), re.DOTALL)


def test_the_targets_of_make_exist():
    named = {found for page in PAGES for line in code(page) for found in re.findall(r"^make (\w+)", line)}
    assert (
        {"serve", "test"}
        <= named
        <= set(re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
    )


def test_the_compose_commands_name_real_options_and_services():
    """They need an engine to run. `test_image.py` runs what the services do."""
    lines = [line for page in PAGES for line in code(page)]
    uses = [shlex.split(use) for line in lines for use in re.findall(r"docker compose ([^|)<>]+)", line)]
    services = compose_config("https", "dicom")
    assert uses
    for action, *words in uses:
        words = words[: words.index("drapnet")] if "drapnet" in words else words
        command = [program("docker-compose"), action, "--help"]
        usage = subprocess.check_output(command, text=True, env=BARE | {"HOME": os.devnull})
        assert f"compose {action} " in usage
        assert {word for word in words if word.startswith("-")} <= set(re.findall(r"-[\w-]+", usage))
        assert {word.split("=")[0] for word in words if word[0].isalpha()} <= services.keys()
