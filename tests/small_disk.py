"""A small file system in memory, for tests that fill a disk. Mounting one needs root."""

import errno
import subprocess
from contextlib import contextmanager


@contextmanager
def small_disk(folder, megabytes):
    """Gives whether `folder` could be mounted. If not, it is a plain folder, which must not be filled."""
    folder.mkdir(parents=True, exist_ok=True)
    mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=700", "tmpfs", folder]
    mounted = subprocess.run(mount, capture_output=True).returncode == 0
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder):
    """Take every byte that is left, and return the file that holds them."""
    assert folder.is_mount()
    filler = folder / "filler"
    with filler.open("ab", buffering=0) as file:
        try:
            while True:
                file.write(bytes(2**20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
    return filler
