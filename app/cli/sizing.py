"""How many processes `drapnet serve` starts.

One Python process keeps about one core busy, and hands the rest to threads in decoders and networks. So more
processes help only with many small uploads, and only where cores are spare.
"""

import os
from contextlib import suppress
from dataclasses import dataclass

from drapnet.files.parallel import CGROUP, usable_cores

CORES_PER_PROCESS = 4
MOST_PROCESSES = 4
MEMORY_PER_WORKER = 3 * 2**30


@dataclass(frozen=True)
class Machine:
    cores: int
    memory: int
    """In bytes."""

    def processes(self) -> int:
        """Of the API, and as many workers."""
        return max(1, min(self.cores // CORES_PER_PROCESS, self.memory // MEMORY_PER_WORKER, MOST_PROCESSES))


def this_machine() -> Machine:
    """Within the limits of its container, if it is in one."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    # With no limit, the file says "max".
    with suppress(OSError, ValueError):
        memory = min(memory, int((CGROUP / "memory.max").read_text()))
    return Machine(usable_cores(CGROUP), memory)
