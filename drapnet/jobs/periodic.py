"""Work on a timer."""

import logging
import threading
from collections.abc import Callable

log = logging.getLogger(__name__)


def every(seconds: float, until: threading.Event, action: Callable[[], object]) -> threading.Thread:
    """Call `action` now and then again, in a thread. A failure waits for the next round."""

    def repeat() -> None:
        while not until.is_set():
            try:
                action()
            except Exception as error:
                log.warning("Periodic work failed (%s). It will be tried again.", error)
            until.wait(seconds)

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    return thread
