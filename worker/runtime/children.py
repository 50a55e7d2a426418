"""Child processes that never outlive their parent, even one that is killed.

`start` runs a module through this one, which watches a pipe that only the parent holds open.
"""

import os
import runpy
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

GRACE_SECONDS = 15


def start(
    module: str, *arguments: str, env: dict[str, str] | None = None, pass_fds: tuple[int, ...] = ()
) -> subprocess.Popen[bytes]:
    """In a session of its own: Ctrl-C reaches only the parent, which stops things in the right order."""
    # With -P, a folder named `app` or `worker` where the user stands can't take the place of ours.
    paths = filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")])
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "worker.runtime.children", module, *arguments],
        stdin=subprocess.PIPE,
        start_new_session=True,
        pass_fds=pass_fds,
        env=os.environ | (env or {}) | {"PYTHONPATH": os.pathsep.join(paths)},
    )


def stop(child: subprocess.Popen[bytes], grace: float = GRACE_SECONDS) -> None:
    """Ask the child to end, then kill whatever is left of it and of its own children."""
    child.terminate()
    with suppress(subprocess.TimeoutExpired):
        child.wait(grace)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    child.communicate()


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE_SECONDS / 3)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
