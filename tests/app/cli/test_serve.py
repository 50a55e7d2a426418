import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from drapnet.jobs import job_queue
from drapnet.phantom.files import dicom_bytes, write_scan
from tests.live import DRAPNET, PASSWORD, Live, environment, run_due
from tests.servers import ROOT, wait_until

SLICE = {"files": ("a.dcm", dicom_bytes(size=256))}


def descendants(pid):
    rows = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True).splitlines()
    children = [child for child, parent in (map(int, row.split()) for row in rows) if parent == pid]
    return children + [further for child in children for further in descendants(child)]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state) and not state.startswith("Z")


def test_a_first_start_a_killed_worker_and_a_stop(tmp_path):
    # With so rare a sweep, only Celery's message can start a job in time.
    with Live(tmp_path, sweep_seconds=3600) as live:
        [token] = re.findall(rf"{live.url}/set-up#(\S+)", live.output())
        form = {"token": token, "name": "boss", "password": PASSWORD}
        assert httpx.post(f"{live.url}/set-up", json=form).status_code == 201
        ris = live.client("service")
        os.kill(descendants(live.popen.pid)[0], signal.SIGKILL)
        assert ris.post("/predict?wait=90", files=SLICE).status_code == 200
        assert ris.post("/predict?wait=90", files=SLICE).status_code == 200
        started = descendants(live.popen.pid)
        assert live.stop(signal.SIGINT) == 0
    assert started and not any(map(is_running, started))


def test_two_api_processes_share_the_port_and_answer_waiting_requests_with_202_on_a_stop(tmp_path):
    with Live(tmp_path, "--no-worker", "--processes", 2, until="/healthz") as live, live.site.session() as db:
        [second] = descendants(live.popen.pid)
        live.popen.send_signal(signal.SIGSTOP)
        assert httpx.get(f"{live.url}/healthz", timeout=120).is_success
        waiting = ThreadPoolExecutor().submit(live.client().post, "/predict?wait=600", files=SLICE)
        wait_until(lambda: job_queue.waiting(db, job_queue.SLICES), "the upload")
        live.popen.send_signal(signal.SIGCONT)
        assert live.stop(signal.SIGTERM) == 0
        assert (waiting.result().status_code, is_running(second)) == (202, False)


def test_two_workers_answer_each_of_many_uploads_once(tmp_path):
    uploads = [{"files": ("a.dcm", dicom_bytes(seed=seed, size=128))} for seed in range(12)]
    with Live(tmp_path, "--processes", 2) as live, live.client() as client, ThreadPoolExecutor(6) as pool:
        wait_until(lambda: live.output().count("The worker is ready") == 2, "both workers")
        answers = list(pool.map(lambda files: client.post("/predict?wait=90", files=files).json(), uploads))
        assert len({case["id"] for answer in answers for case in answer["cases"]}) == len(uploads)
        started = descendants(live.popen.pid)
        assert live.stop(signal.SIGTERM) == 0
    assert not any(map(is_running, started))


def test_a_killed_server_takes_its_children_with_it(tmp_path):
    with Live(tmp_path, until="/healthz") as live:
        started = descendants(live.popen.pid)
        live.stop(signal.SIGKILL)
    assert started and wait_until(lambda: not any(map(is_running, started)), "the children to end")


@pytest.mark.parametrize(("in_use", "word"), [(True, "--port"), (False, "no such GPU")])
def test_a_start_that_can_not_work_says_why_and_stops(tmp_path, live, in_use, word):
    command = [*DRAPNET, "serve", "--port", str(live.port if in_use else 0)]
    env = environment(data_dir=tmp_path, device="cuda:99")
    ended = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert (ended.returncode, word in ended.stderr, "Traceback" in ended.stderr) == (1, True, False)


def test_help_and_the_web_process_load_no_torch():
    code = (
        "import app.cli.waiting, app.cli.worker\n"
        "import sys, tempfile, app.cli.main, app.cli.serve, app.web.server as web\n"
        "from drapnet.settings import Settings\n"
        "with tempfile.TemporaryDirectory() as folder:\n"
        "    web.create_app(web.Site(Settings(data_dir=folder)))\n"
        "app.cli.main.build()\n"
        "print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], env=environment(), text=True) == "False\n"


@pytest.fixture
def documented_client(tmp_path):
    script, _ = re.findall(r"```python\n(.*?)```", Path(ROOT, "docs/reference/api.md").read_text(), re.DOTALL)

    def start(live, *paths):
        token = live.client("service").headers["Authorization"].removeprefix("Bearer ")
        env, piped = environment(url=live.url, token=token), {"stdout": -1, "stderr": -1, "text": True}
        return subprocess.Popen([sys.executable, "-c", script, *paths], env=env, **piped)

    return start


def test_the_documented_client_follows_202_and_reports_review_and_refusal(live, documented_client, tmp_path):
    scan = write_scan(tmp_path / "scan", size=256, slices=24)
    with_a_gap = documented_client(live, *scan[:8], *scan[16:])
    assert "needs review" in with_a_gap.communicate()[0]
    assert with_a_gap.returncode == 2
    not_an_image = documented_client(live, ROOT / "pyproject.toml")
    assert "pyproject.toml: skipped" in not_an_image.communicate()[0]
    assert not_an_image.returncode == 1


def test_the_documented_client_waits_out_a_full_queue(tmp_path, documented_client):
    with Live(tmp_path, "--no-worker", until="/healthz", max_queue=1) as live:
        live.client().post("/predict?wait=0", files=SLICE)
        client = documented_client(live, *write_scan(tmp_path / "scan", size=256, slices=1))
        assert "Too many uploads" in client.stderr.readline()
        wait_until(lambda: run_due(live.site) or client.poll() is not None, "the client")
        assert "For research only" in client.communicate()[0]
