"""nginx with our configuration, a name server of the test's own, and an API that moves."""

import re
import socket
import struct
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from socketserver import UDPServer

import httpx

from tests.deployment.containers import NGINX_MAIN
from tests.servers import HOST, ROOT, Process, free_port, listening, program, wait_until


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(204)
        self.end_headers()


@contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


def test_the_proxy_follows_the_api_to_a_new_address(tmp_path):
    where = []

    def resolve(request, client, _):
        question, channel = request
        record = b"\xc0\x0c" + struct.pack("!HHIH", 1, 1, 600, 4) + socket.inet_aton(where[-1])
        channel.sendto(question[:2] + struct.pack("!5H", 0x8180, 1, 1, 0, 0) + question[12:] + record, client)

    proxy, api, names = (free_port() for _ in range(3))
    site = re.sub(r" *ssl_.*\n", "", (ROOT / "deploy" / "nginx.conf").read_text())
    site = site.replace("0.0.0.0:8443 ssl", f"{HOST}:{proxy}").replace(":8000", f":{api}")
    (tmp_path / "site.conf").write_text(re.sub(r"resolver \S+", f"resolver {HOST}:{names}", site))
    (tmp_path / "nginx.conf").write_text(NGINX_MAIN)
    command = [program("nginx"), "-e", "stderr", "-p", ".", "-c", "nginx.conf"]
    with (
        serving(UDPServer((HOST, names), resolve)),
        Process(command, tmp_path / "log", lambda: listening(proxy), cwd=tmp_path),
    ):
        for address in (HOST, "127.0.0.2"):
            where.append(address)
            with serving(HTTPServer((address, api), Api)):
                wait_until(lambda: httpx.get(f"http://{HOST}:{proxy}/").status_code == 204, "the API", 30)
