import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from drapnet.files import limits, reader
from drapnet.files.frames import recipe
from drapnet.files.isolation import decoders
from drapnet.files.scan import Unreadable
from drapnet.files.sources import source_of
from drapnet.files.unpack import unpack
from tests.files import faulty_decoders
from tests.files.forms import dicom, holds_slices, only_scan, series


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [
        (faulty_decoders.hang, "decoder_failed", "stopped"),
        (faulty_decoders.crash, "decoder_failed", "crashed"),
        (faulty_decoders.hoard, "damaged", "1 GB"),
    ],
)
def test_a_faulty_decoder_costs_only_its_file(fault, code, words, monkeypatch):
    def sabotaged(members):
        faulty = [replace(one, frame=replace(one.frame, recipe=recipe(fault))) for one in members]
        return reader._decode(
            [bad if bad.file.name == "1.dcm" else one for one, bad in zip(members, faulty, strict=True)]
        )

    scan = only_scan(series(3))
    monkeypatch.setattr(limits, "DECODER_SECONDS", 1 if fault is faulty_decoders.hang else 60)
    before, broken, after = sabotaged(*scan.slices.args)
    assert (before.file, broken.file, after.file) == ("0.dcm", "1.dcm", "2.dcm")
    assert (before.units, broken.code, after.units) == ("hounsfield", code, "hounsfield")
    assert words in broken.reason


def test_a_file_that_hung_a_decoder_is_not_tried_again(monkeypatch):
    ((file, kind),) = unpack([source_of("a", dicom())])
    monkeypatch.setattr(limits, "DECODER_SECONDS", 0.1)
    with pytest.raises(Unreadable, match="stopped"):
        decoders.ask(("decode", recipe(faulty_decoders.hang)), file)
    monkeypatch.undo()
    with pytest.raises(Unreadable, match="stopped"):
        decoders.ask(("header", kind), file)


def test_a_decoder_that_died_between_files_costs_none():
    reader.warm_up()
    os.kill(decoders._idle[-1].process.pid, signal.SIGKILL)
    assert holds_slices(only_scan({"a": dicom()}), [0])


def test_threads_get_their_own_slices():
    files = [series(3, seed=seed) for seed in (0, 1)]
    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(lambda n: holds_slices(only_scan(files[n % 2]), range(3), n % 2), range(8)))


def exit_with_the_count(files):
    sys.exit(len(list(only_scan(files).slices())))


def test_a_forked_daemon_such_as_a_worker_can_read():
    reader.warm_up()
    worker = multiprocessing.get_context("fork").Process(
        target=exit_with_the_count, args=(series(3),), daemon=True
    )
    worker.start()
    worker.join()
    assert worker.exitcode == 3
    assert holds_slices(only_scan(series(3)), range(3))


def test_the_calling_process_loads_no_decoder(tmp_path):
    (tmp_path / "a").write_bytes(dicom())
    script = (
        "import sys; from drapnet.files.reader import read_slice; read_slice(sys.argv[1]);"
        "print({'torch', 'pydicom', 'imagecodecs', 'PIL'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "a"], text=True) == "set()\n"
