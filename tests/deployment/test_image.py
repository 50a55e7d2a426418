"""The installed wheel alone, and under the compose files' commands with real PostgreSQL, Redis and nginx."""

import re
import ssl
import subprocess

import httpx
import pytest
import redis

from drapnet.phantom.files import scan_files
from tests.deployment.containers import Image, Stack, replace_words
from tests.live import PASSWORD
from tests.servers import HOST, Process, free_port, listening, program, wait_until


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return Image(tmp_path_factory.mktemp("image"))


@pytest.fixture(scope="module")
def stack(image, tmp_path_factory):
    with Stack(
        image, tmp_path_factory.mktemp("compose"), "https", "dicom", DRAPNET_MIN_FREE_BYTES="0"
    ) as stack:
        stack.up()
        yield stack


def through_proxy(stack, **options):
    trust = ssl.create_default_context(cafile=stack.certificate)
    return httpx.Client(base_url=f"https://{HOST}:{stack.ports[8443]}", verify=trust, timeout=120, **options)


@pytest.fixture(scope="module")
def senior(stack):
    command = ["drapnet", "users", "add", "ann", "--role", "senior", "--password-stdin"]
    stack.run("api", *command, input=PASSWORD, text=True, check=True)
    token = stack.run("api", "drapnet", "tokens", "create", "ann", text=True, check=True).stdout.strip()
    with through_proxy(stack, headers={"Authorization": f"Bearer {token}"}) as client:
        wait_until(lambda: client.get("/readyz").is_success, "a worker")
        yield client


def set_up_token(container):
    return wait_until(lambda: re.search(r"/set-up#(\S+)", container.output()), "the set-up link")[1]


def test_the_images_own_command_serves_outside_the_checkout(image, tmp_path):
    port = free_port()
    command = [replace_words(word, {"0.0.0.0": HOST, "8000": port}) for word in image.command]
    place = {"cwd": tmp_path, "env": image.environment | {"DRAPNET_DATA_DIR": str(tmp_path / "data")}}
    origin = subprocess.check_output(["python", "-c", "import drapnet; print(drapnet.__file__)"], **place)
    assert origin.decode().startswith(str(image.prefix))
    with Process([*command, "--no-worker"], tmp_path / "log", lambda: listening(port), **place) as server:
        assert httpx.get(f"http://{HOST}:{port}/healthz", timeout=120).is_success
        assert server.stop() == 0


def test_a_scan_is_diagnosed_over_https_by_several_api_processes(stack, senior):
    files = [("files", file) for file in scan_files("COVID-19", size=256, slices=12)]
    answer = senior.post("/predict?wait=120", files=files)
    [case] = answer.json()["cases"]
    assert len(case["slices"]) == 12
    assert "max-age" in answer.headers["strict-transport-security"]
    heatmaps = [senior.get(case["slices"][6]["heatmap_url"]).raise_for_status() for _ in range(4)]
    assert len({heatmap.content for heatmap in heatmaps}) == 1
    ids = [heatmap.headers["x-request-id"] for heatmap in heatmaps]
    for api in stack.containers["api"]:
        wait_until(
            lambda api=api: any(one in api.output() for one in ids), "each API process to take a turn", 10
        )


def test_a_secure_session_from_one_api_process_holds_in_the_other(stack, senior):
    with through_proxy(stack) as browser:
        origin = {"Origin": str(browser.base_url).rstrip("/")}
        signed_in = browser.post("/session", json={"name": "ann", "password": PASSWORD}, headers=origin)
        assert "secure" in signed_in.headers["set-cookie"].lower()
        assert [browser.get("/account").json()["name"] for _ in range(2)] == ["ann", "ann"]


def test_the_link_that_any_api_process_prints_creates_the_admin_once(stack):
    first, second = ({"token": set_up_token(api), "password": PASSWORD} for api in stack.containers["api"])
    with through_proxy(stack) as browser:
        assert browser.post("/set-up", json=first | {"name": "admin"}).is_success
    with through_proxy(stack) as browser:
        assert browser.post("/set-up", json=second | {"name": "another"}).is_client_error


def test_the_dicom_listener_answers_a_named_peer(stack):
    stack.run("api", "drapnet", "peers", "add", "SCANNER", "--host", HOST, check=True)
    echo = [program("echoscu"), "-aet", "SCANNER", "-aec", "DRAPNET", HOST, str(stack.ports[11112])]
    subprocess.run(echo, check=True)


def test_the_passwords_are_made_once_and_required(stack):
    def secrets():
        return {file.name: file.read_text() for file in (stack.folder / "secrets").iterdir()}

    before = secrets()
    stack.run("secrets", check=True)
    assert secrets() == before
    assert before["postgres_password"] != before["redis_password"]
    with pytest.raises(redis.AuthenticationError):
        redis.Redis(HOST, stack.ports[6379]).ping()


def test_a_backup_through_a_pipe_restores_elsewhere(stack, senior, image, tmp_path):
    backup = stack.run("api", "drapnet", "backup", "-", check=True).stdout
    place = {"cwd": tmp_path, "env": image.environment | {"DRAPNET_DATA_DIR": str(tmp_path)}}
    subprocess.run(["drapnet", "restore", "-"], input=backup, check=True, **place)
    assert b"ann" in subprocess.check_output(["drapnet", "users", "list"], **place)


def test_a_worker_that_is_promised_a_missing_gpu_says_so_and_stops(image, tmp_path):
    stopped = Stack(image, tmp_path, "gpu", CUDA_VISIBLE_DEVICES="").run("worker", text=True)
    assert stopped.returncode == 1
    assert "GPU" in stopped.stderr


def test_the_site_answers_while_one_api_process_is_stopped(stack, senior):
    stopped = stack.containers["api"][0]
    assert stopped.stop() == 0
    assert all(senior.get("/cases").is_success for _ in range(4))
