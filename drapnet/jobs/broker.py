"""A Celery message tells the workers of a queue that a job waits in the database.

A message holds no job and its task returns at once. So it may be lost or repeated, and neither
late acknowledgement nor Redis's visibility timeout has any bearing on a job of hours.
"""

import json
import logging
import time
import uuid
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from drapnet.settings import Settings
from drapnet.store.site import Site

if TYPE_CHECKING:
    from celery import Celery

WAKE = "drapnet.wake"
PAUSE_SECONDS = 3

log = logging.getLogger(__name__)


def celery_app(settings: Settings) -> "Celery":
    from celery import Celery

    app = Celery("drapnet", set_as_current=False, fixups=[])
    app.conf.update(
        accept_content=["json"],
        task_ignore_result=True,
        task_acks_late=False,
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        worker_detect_quorum_queues=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_connection_timeout=1,
    )
    if settings.broker_url:
        timeouts = {"socket_connect_timeout": 1, "socket_timeout": 2, "socket_keepalive": True}
        app.conf.update(broker_url=settings.broker_url, broker_transport_options=timeouts)
    else:
        app.conf.update(
            broker_url="pipes://embedded",
            broker_transport="drapnet.jobs.pipe_transport:Transport",
            broker_transport_options={"folder": str(settings.run_dir)},
        )
    return app


class Broker:
    """Never fails and never waits long: the workers' sweep finds a job whose message was lost."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._paused_until = 0.0
        self._messages: dict[str, dict[str, Any]] = {}

    @cached_property
    def app(self) -> "Celery":
        return celery_app(self._settings)

    def wake(self, queue: str) -> None:
        if time.monotonic() < self._paused_until:
            return
        try:
            with self.app.producer_pool.acquire(block=True) as producer:
                producer.connection.ensure_connection(max_retries=0)
                producer.publish(**self._message(queue))
        except Exception as error:
            self._paused_until = time.monotonic() + PAUSE_SECONDS
            log.warning("The broker did not take a message (%s).", type(error).__name__)

    def _message(self, queue: str) -> dict[str, Any]:
        """Celery's message, built once for each queue. `send_task` costs more than storing an upload."""
        if queue not in self._messages:
            headers, _, body, _ = self.app.amqp.create_task_message(
                uuid.uuid4().hex, WAKE, (queue,), ignore_result=True
            )
            encoded = {"content_type": "application/json", "content_encoding": "utf-8"}
            self._messages[queue] = {
                "body": json.dumps(body),
                "headers": headers,
                "routing_key": queue,
                **encoded,
            }
        return self._messages[queue]

    def check(self) -> None:
        """Raise unless the broker answers."""
        with self.app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)


_brokers: WeakKeyDictionary[Site, Broker] = WeakKeyDictionary()


def broker_of(site: Site) -> Broker:
    """One for each site, so that its connections are shared."""
    return _brokers.setdefault(site, Broker(site.settings))
