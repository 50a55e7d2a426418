"""A file that holds disk space back, so that an admin can sign in and delete cases when the disk is full.

It is given up a step at a time, since whatever filled the disk may take each step too.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from drapnet.settings import Settings

STEP_BYTES = 8 * 2**20
RESERVE_BYTES = 8 * STEP_BYTES
FLOOR_BYTES = 2 * STEP_BYTES
"""With less free space than this, uploads and workers wait. So they never use what the reserve gave up."""


def refill(settings: Settings) -> None:
    """Takes at most a quarter of the space, so that a small disk stays usable."""
    with suppress(OSError), _path(settings).open("ab") as file:
        spare = file.tell() + shutil.disk_usage(settings.data_dir).free - 2 * FLOOR_BYTES
        if (size := min(RESERVE_BYTES, spare // 4)) > file.tell():
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size)
            else:
                file.write(bytes(size - file.tell()))


def make_room(settings: Settings) -> None:
    """Call this before work that must go on with a full disk. It costs one system call otherwise."""
    with suppress(OSError):
        if shutil.disk_usage(settings.data_dir).free < STEP_BYTES // 2:
            os.truncate(_path(settings), max(0, _path(settings).stat().st_size - STEP_BYTES))


def _path(settings: Settings) -> Path:
    return settings.run_dir / "reserve"
