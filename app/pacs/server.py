"""The listening socket, with TLS where the site has a certificate."""

import logging
import socketserver
import threading
from typing import Any

from pynetdicom import AE, evt
from pynetdicom.transport import RequestHandler, ThreadedAssociationServer

from drapnet.errors import Refused
from drapnet.pacs import tls
from drapnet.settings import Settings

log = logging.getLogger(__name__)


class _Caller(RequestHandler):
    """pynetdicom shakes hands in the thread that accepts, where one silent caller would stop all others."""

    server: "Server"

    def handle(self) -> None:
        settings = self.server.settings
        self.request.settimeout(settings.dicom_silence_seconds)
        if context := tls.for_listening(settings):
            try:
                self.request = context.wrap_socket(self.request, server_side=True)
            except OSError as error:
                # A health check connects and leaves.
                if tls.cause_of(error) != tls.CLOSED:
                    log.warning("TLS with %s failed: %s.", self.client_address[0], tls.cause_of(error))
                return
        super().handle()


class Server(ThreadedAssociationServer):
    daemon_threads = True
    request_queue_size = 128
    settings: Settings

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.exception("A call from %s could not be taken.", client_address[0])

    def stop(self) -> None:
        socketserver.BaseServer.shutdown(self)
        self.server_close()
        self.ae.shutdown()


def serve(ours: AE, settings: Settings, host: str, port: int, handlers: list[evt.EventHandlerType]) -> Server:
    """In background threads."""
    tls.for_listening(settings)
    try:
        server = ours.make_server(
            (host, port), evt_handlers=handlers, server_class=Server, request_handler=_Caller
        )
    except OSError as error:
        raise Refused(f"Can't listen on {host}:{port} ({error.strerror}). Choose another port.") from None
    assert isinstance(server, Server)
    server.settings = settings
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server
