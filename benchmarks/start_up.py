"""How long a user waits for the commands to start."""

import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.server import DRAPNET, serve
from benchmarks.timing import Figure, side_by_side
from drapnet.model.bundle import Bundle
from drapnet.phantom.files import dicom_bytes


def figures(_: Bundle, device: str, effort: float) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "slice.dcm")
        file.write_bytes(dicom_bytes("COVID-19"))
        commands = {
            "drapnet --help": ["--help"],
            "drapnet predict, one slice": [
                "predict",
                str(file),
                "--device",
                device,
                "--out",
                f"{folder}/out",
            ],
        }
        run = partial(subprocess.run, stdout=subprocess.DEVNULL, check=True)
        rivals = {name: partial(run, [DRAPNET, *words]) for name, words in commands.items()}
        for name, time in side_by_side(rivals, max(round(3 * effort), 1)).items():
            yield Figure(name, f"{time:.2f} s")
        for start in ("first start", "later start"):
            with serve({"DRAPNET_DEVICE": device}, Path(folder, "site")) as server:
                ready = server.seconds_to_ready
            yield Figure(f"drapnet serve, {start} to ready", f"{ready:.1f} s")
