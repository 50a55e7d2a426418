"""The two forms of a site, on loopback, with the faults that the soak deals them."""

import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil
import redis

from tests.live import DRAPNET, Live, environment
from tests.servers import Postgres, Process, Redis, running, wait_until
from tests.small_disk import small_disk

SETTINGS: dict[str, object] = {"min_free_bytes": 0, "dicom_silence_seconds": 1}


@dataclass
class Target:
    """`programs` are DRAPNet's own. Each fault also starts again what it killed, as compose would."""

    api: Live
    programs: list[Process]
    faults: dict[str, Callable[[], object]]

    def processes(self) -> list[psutil.Process]:
        roots = [psutil.Process(program.popen.pid) for program in self.programs]
        return [process for root in roots for process in (root, *root.children(recursive=True))]

    def wait_until_ready(self) -> None:
        wait_until(self.api.answers, "the site to be ready", seconds=300)

    def stop(self) -> int:
        """SIGTERM the site. Returns how many of its processes outlive it, and kills those."""
        processes = self.processes()
        for program in self.programs:
            program.stop(signal.SIGTERM)
        _, alive = psutil.wait_procs(processes, timeout=3)
        left = [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]
        _kill(left)
        return len(left)


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _kill_alone(program: Process) -> None:
    """Its children are left to notice."""
    program.stop(signal.SIGKILL)
    program.start(wait=False)


def _restart(server: Process) -> None:
    server.kill()
    server.start()


@contextmanager
def embedded(folder: Path, megabytes: int = 1024, **settings: object) -> Iterator[Target]:
    with small_disk(folder / "site", megabytes), Live(folder, **SETTINGS | settings) as api:

        def kill_worker() -> None:
            _kill(wait_until(psutil.Process(api.popen.pid).children, "a worker"))

        def kill_all() -> None:
            _kill(target.processes()[1:])
            _kill_alone(api)

        faults = {"kill worker": kill_worker, "kill API": partial(_kill_alone, api), "kill all": kill_all}
        target = Target(api, [api], faults)
        yield target
        api.site.close()


@contextmanager
def production(folder: Path, workers: int = 2, megabytes: int = 1024, **settings: object) -> Iterator[Target]:
    with ExitStack() as stack:
        stack.enter_context(small_disk(folder / "site", megabytes))
        settings = SETTINGS | settings
        database, broker = (stack.enter_context(running(kind)) for kind in (Postgres, Redis))
        settings |= {"database_url": database.new_database(), "broker_url": broker.new_database()}
        command, env = (
            [*DRAPNET, "worker", "--queue", "diagnose"],
            environment(data_dir=folder / "site", **settings),
        )
        pool = [
            stack.enter_context(Process(command, folder / f"worker-{n}.log", env=env)) for n in range(workers)
        ]
        api = stack.enter_context(Live(folder, "--no-worker", **settings))
        stack.callback(api.site.close)

        def empty_redis() -> None:
            with redis.Redis.from_url(str(settings["broker_url"])) as client:
                client.flushall()

        faults = {f"kill worker {n + 1}": partial(_kill_alone, worker) for n, worker in enumerate(pool)} | {
            "kill API": partial(_kill_alone, api),
            "restart PostgreSQL": partial(_restart, database),
            "restart Redis": partial(_restart, broker),
            "empty Redis": empty_redis,
        }
        yield Target(api, [api, *pool], faults)


FORMS = {"production": production, "embedded": embedded}
