import resource
import socket
from contextlib import ExitStack, suppress

import httpx
import pytest

from drapnet.phantom.files import dicom_bytes
from tests.live import Live
from tests.servers import HOST, wait_until

HEAD = "POST /predict HTTP/1.1\r\nHost: x\r\nAuthorization: {}\r\nContent-Length: 999999\r\n"
FORM = "Content-Type: multipart/form-data; boundary=x\r\n\r\n--x\r\n"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    live = Live(tmp_path_factory.mktemp("api"), "--no-worker", until="/healthz", silence_seconds=2)
    live.popen_options["preexec_fn"] = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (512, 512))
    with live:
        live.head = HEAD.format(live.client("service").headers["Authorization"])
        yield live


def stalled(stack, api, text):
    connection = stack.enter_context(socket.create_connection((HOST, api.port), timeout=60))
    with suppress(ConnectionError):
        connection.sendall(text.encode())
    return connection


def read_to_the_end(connection):
    received = 0
    with suppress(ConnectionResetError):
        while chunk := connection.recv(2**20):
            received += len(chunk)
    return received


def test_a_silent_client_is_dropped_and_one_that_waits_for_us_is_not(api):
    script = "/docs/swagger-ui-bundle.js"
    size = len(httpx.get(api.url + script).content)
    with ExitStack() as stack:
        silent = [stalled(stack, api, text) for text in ("", api.head, api.head + FORM)]
        deaf = stalled(stack, api, f"GET {script} HTTP/1.1\r\nHost: x\r\n\r\n" * 40)
        waiting = api.client("service").post("/predict?wait=4", files={"files": ("a", dicom_bytes(size=64))})
        assert waiting.status_code == 202
        assert [read_to_the_end(connection) for connection in silent] == [0, 0, 0]
        assert read_to_the_end(deaf) < 40 * size
    wait_until(lambda: not any(api.site.blobs.scratch.iterdir()), "the draft to go")


def test_stalled_uploads_can_not_use_up_the_open_files(api):
    with ExitStack() as stack:
        for number in range(300):
            stalled(stack, api, api.head + FORM)
            if number % 50 == 49:
                assert httpx.get(f"{api.url}/healthz", timeout=60).status_code == 200
        sent = api.client("service").post("/predict?wait=0", files={"files": ("a", b"x")})
        assert sent.status_code == 202
    assert "Too many open files" not in api.output()
