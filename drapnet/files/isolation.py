"""Run decoders in child processes, so that one that hangs or crashes costs only its file.

The children are started with `subprocess`, which a daemonic Celery or DataLoader worker may use, and
are kept for the next file. Each is handed an open descriptor, and answers over a socket.
"""

import atexit
import os
import select
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from drapnet.files import limits, messages
from drapnet.files.parallel import CORES
from drapnet.files.scan import Unreadable
from drapnet.files.spool import Extent, Stored, extents_of

Request = tuple[Any, ...]
"""A key of `decoder.VERBS`, and its arguments."""

MAX_DECODERS = CORES + 1
"""One for each core, and one more so that a single slice need not wait for a scan."""
_START_SECONDS = 120
_FILES_FOR_A_START = 32
"""Fewer files than this are not worth the start of another decoder."""
_STARTED_EARLY = 4
"""The rest start with the first whole scan, since each holds some memory."""
_SEARCH_PATH = os.pathsep.join([str(Path(__file__).parents[2]), *filter(None, sys.path)])
"""Read once: while another thread imports OpenCV, `sys.path` holds a folder that hides `typing`."""


class _Decoder:
    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        single = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "drapnet.files.decoder"],
                stdin=theirs.fileno(),
                # Decoders' warnings quote header values, which are patient details.
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | single | {"PYTHONPATH": _SEARCH_PATH},
            )
        self._readable = select.poll()
        self._readable.register(self._socket, select.POLLIN)
        self._ready = False

    def wait_until_ready(self) -> None:
        try:
            self._ready = self._ready or self._answer(_START_SECONDS) == "ready"
        except (EOFError, OSError):
            self.kill()
            raise RuntimeError(
                "The image decoder did not start. Run `python -m drapnet.files.decoder` to see why."
            ) from None

    def ask(self, asks: list[tuple[Request, list[Extent]]], seconds: float) -> list[Any]:
        self.wait_until_ready()
        spans = [(request, [extent[1:] for extent in extents]) for request, extents in asks]
        descriptors = [extent.descriptor for _, extents in asks for extent in extents]
        try:
            messages.send(self._socket, (spans, seconds), descriptors)
            return self._answer(seconds)
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        self._socket.close()

    def _answer(self, seconds: float) -> Any:
        if not self._readable.poll(seconds * 1000):
            raise TimeoutError
        return messages.receive(self._socket)[0]


class Decoders:
    """As many children as there are threads asking at once, up to `MAX_DECODERS`."""

    def __init__(self) -> None:
        self._forget()
        os.register_at_fork(after_in_child=self._forget)
        atexit.register(self.close)

    def ask(self, request: Request, file: Stored, target: Stored | None = None) -> Any:
        """Have `drapnet.files.decoder` carry out the request on the file. An archive unpacks to `target`."""
        seconds = limits.DECODER_SECONDS + file.size / (10 * limits.MEGABYTE)
        seconds += target.size / (2 * limits.MEGABYTE) if target else 0
        with self._slots, extents_of([one for one in (file, target) if one]) as extents:
            if file in self._failures:
                raise _failed(self._failures[file])
            # A child can die of something other than this file, such as a signal to the whole group.
            for take in (self._take, _Decoder):
                decoder = take()
                try:
                    [answer] = decoder.ask([(request, extents)], seconds)
                except TimeoutError:
                    how = f"was stopped after the limit of {seconds:.0f} seconds"
                    break
                except (EOFError, OSError):
                    how = "crashed"
                    continue
                self._idle.append(decoder)
                if isinstance(answer, Exception):
                    raise answer
                return answer
            # Otherwise a file of many frames would cost the time limit once for each.
            self._failures[file] = how
        raise _failed(how)

    def ask_each(self, asks: Sequence[tuple[Request, Stored]]) -> list[Any]:
        """Each answer or `Unreadable`, in one exchange. If the decoder fails, each is asked for alone."""
        if len(asks) > 1 and not any(file in self._failures for _, file in asks):
            with self._slots, extents_of([file for _, file in asks]) as extents:
                together = [(request, [extent]) for (request, _), extent in zip(asks, extents, strict=True)]
                decoder = self._take()
                with suppress(EOFError, OSError):
                    answers = decoder.ask(together, limits.DECODER_SECONDS)
                    self._idle.append(decoder)
                    return answers
        answers = []
        for request, file in asks:
            try:
                answers.append(self.ask(request, file))
            except Unreadable as refusal:
                answers.append(refusal)
        return answers

    def worth_asking(self, files: int) -> int:
        """How many decoders should share so many files. Those that already run cost nothing."""
        return max(1, min(MAX_DECODERS - 1, max(len(self._idle), files // _FILES_FOR_A_START)))

    def warm_up(self) -> None:
        starting = [self._take() for _ in range(min(CORES, _STARTED_EARLY))]
        for decoder in starting:
            decoder.wait_until_ready()
        self._idle += starting

    def close(self) -> None:
        while self._idle:
            self._idle.pop().kill()

    def _take(self) -> _Decoder:
        try:
            return self._idle.pop()
        except IndexError:
            return _Decoder()

    def _forget(self) -> None:
        self._idle: list[_Decoder] = []
        self._failures: weakref.WeakKeyDictionary[Stored, str] = weakref.WeakKeyDictionary()
        self._slots = threading.BoundedSemaphore(MAX_DECODERS)


def _failed(how: str) -> Unreadable:
    reason = f"The decoder {how} on this file, which is probably damaged. Export it again, uncompressed."
    return Unreadable("decoder_failed", reason)


decoders = Decoders()
