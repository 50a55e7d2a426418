"""The commands of the README and the install page, run as they are printed.

Only the port and `--json` are added. pip is offline, and finds the libraries of the running Python.
"""

import json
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

INSTALL = "docs/operators/install.md"


class Newcomer:
    """Someone with a copy of the sources, an empty home folder, and none of our settings."""

    def __init__(self, home):
        self.clone, self.port = home / "clone", free_port()
        copy_context(self.clone)
        python = {
            "PATH": f"{sysconfig.get_path('scripts')}:{BARE['PATH']}",
            "PYTHONPATH": sysconfig.get_path("purelib"),
        }
        env = (
            BARE
            | OFFLINE_PIP
            | python
            | {"PIP_NO_DEPS": "1", "HOME": str(home), "DRAPNET_MIN_FREE_BYTES": "0"}
        )
        self.place = {"cwd": self.clone, "env": env}
        self.url = f"http://{HOST}:{self.port}"
        self.browser = httpx.Client(base_url=self.url, headers={"Origin": self.url}, timeout=180)

    def types(self, script):
        script = ". .venv/bin/activate\n" + script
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
    with server, newcomer.browser as browser:
        assert f"DRAPNet is at {newcomer.url}" in server.output()
        link, token = re.search(r"(http\S+/set-up)#(\S+)", server.output()).groups()
        form = {"token": token, "name": "admin", "password": PASSWORD}
        browser.headers["X-CSRF-Token"] = (
            browser.post(link, json=form).raise_for_status().json()["csrf_token"]
        )
        wait_until(lambda: browser.get("/readyz").is_success, "the worker", 180)
        yield newcomer
        assert server.stop() == 0


def test_the_doctor_finds_a_new_site_well(newcomer):
    assert newcomer.types("command -v drapnet").startswith(str(newcomer.clone))
    assert {line.split()[0] for line in newcomer.types(blocks(INSTALL)[1]).splitlines()} == {"ok"}


def test_the_quick_start_gives_the_answer_that_the_site_gives(newcomer):
    output = newcomer.types(blocks("README.md")[1].rstrip() + " --json > answer.json")
    [printed] = json.loads((newcomer.clone / "answer.json").read_text())["cases"]
    assert printed["finding"] == "abnormal", output
    assert (newcomer.clone / "pictures" / printed["slices"][12]["mask_url"]).is_file()
    files = [("files", (file.name, file.read_bytes())) for file in newcomer.clone.glob("phantom-scan/*")]
    [served] = newcomer.browser.post("/predict?wait=120", files=files).json()["cases"]
    assert served["probabilities"] == pytest.approx(printed["probabilities"], abs=1e-3)


@pytest.mark.parametrize("page", ["/", "/docs", "/ui/model-card"])
def test_the_installed_package_holds_the_pages_and_their_files(newcomer, page):
    html = newcomer.browser.get(page).raise_for_status().text
    assets = re.findall(r'(?:src|href)="(/[^"]*\.(?:js|css))', html)
    assert assets
    assert all(newcomer.browser.get(asset).is_success for asset in assets)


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
