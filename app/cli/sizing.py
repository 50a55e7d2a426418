"""How many processes `drapnet serve` starts.

A scan keeps all the cores busy from one worker. A small upload spends much of its time in Python, which
runs on one core in each process. So many small uploads need several processes.
"""

import math
import os
from contextlib import suppress
from dataclasses import dataclass

from drapnet.files.parallel import CGROUP, usable_cores

CORES_PER_API_PROCESS = 4
MOST_API_PROCESSES = 4
WORKERS_SHARE = 2 / 3
"""Of a small upload's CPU time."""
MOST_WORKERS = 6
MEMORY_PER_WORKER = 3 * 2**30


@dataclass(frozen=True)
class Machine:
    cores: int
    memory: int
    """In bytes."""

    def workers(self) -> int:
        busy = math.ceil(self.cores * WORKERS_SHARE)
        return max(1, min(busy, self.memory // MEMORY_PER_WORKER, MOST_WORKERS))

    def api_processes(self) -> int:
        return max(1, min(self.cores // CORES_PER_API_PROCESS, self.workers(), MOST_API_PROCESSES))


def this_machine() -> Machine:
    """Within the limits of its container, if it is in one."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    # With no limit, the file says "max".
    with suppress(OSError, ValueError):
        memory = min(memory, int((CGROUP / "memory.max").read_text()))
    return Machine(usable_cores(CGROUP), memory)
