import io
import os
import resource
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest
from pydicom import uid

from drapnet.files import limits
from drapnet.files.reader import read, read_slice
from drapnet.files.scan import Source, Unreadable
from drapnet.files.sources import sources_from
from tests.files.forms import (
    dicom,
    gzipped,
    holds_slices,
    only_scan,
    read_files,
    refusal,
    series,
    volume,
    zipped,
)


def test_a_patients_disc_gives_its_scan():
    disc = series(3, "DICOM/ST0/") | {
        "__MACOSX/DICOM/._0.dcm": b"\0\5\26\7",
        ".DS_Store": b"\0\0\0\1Bud1",
        "DICOMDIR": dicom(SOPClassUID=uid.MediaStorageDirectoryStorage, PixelData=None),
        "viewer/viewer.exe": b"MZ" + bytes(999),
        "viewer/viewer.jar": zipped({"META-INF/MANIFEST.MF": b"", "a.class": b"\xca\xfe"}),
    }
    reading = read_files({"disc.zip": zipped(disc)})
    assert holds_slices(reading.scans[0], range(3))
    assert [(skipped.file, skipped.code) for skipped in reading.skipped] == [
        ("disc.zip/DICOMDIR", "not_image"),
        ("disc.zip/viewer/viewer.exe", "unsupported"),
        ("disc.zip/viewer/viewer.jar", "unsupported"),
    ]


def test_a_path_that_climbs_out_of_a_zip_is_only_a_name(tmp_path, monkeypatch):
    (tmp_path / "inside").mkdir()
    monkeypatch.chdir(tmp_path / "inside")
    scan = only_scan({"a.zip": zipped({"../out.dcm": dicom(0), f"{tmp_path}/root.dcm": dicom(1)})})
    assert holds_slices(scan, [0, 1])
    assert scan.name == "a.zip/out.dcm"
    assert [path.name for path in tmp_path.rglob("*")] == ["inside"]


def test_archives_nest_up_to_the_limit():
    content = zipped({"a": zipped({"b": gzipped(dicom())})})
    assert holds_slices(only_scan({"x": content}), [0])
    assert refusal(zipped({"c": content})).code == "too_deep"


def test_a_damaged_member_costs_only_itself():
    content = bytearray(zipped(series(3), zipfile.ZIP_STORED))
    content[5000] ^= 0xFF
    reading = read_files({"a.zip": bytes(content)})
    assert [(skipped.file, skipped.code) for skipped in reading.skipped] == [("a.zip/0.dcm", "damaged")]
    assert holds_slices(reading.scans[0], [1, 2])


def with_password():
    content = bytearray(zipped({"a": dicom()}))
    content[content.rindex(b"PK\1\2") + 8] |= 1
    return bytes(content)


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        (lambda: b"", "empty", "empty"),
        (lambda: b"%PDF-1.7", "unsupported", "PDF"),
        (lambda: zipped({}), "not_image", "no image"),
        (lambda: zipped(series(2))[:-50], "damaged", "cut short"),
        (with_password, "encrypted", "password"),
    ],
)
def test_what_cannot_be_opened_gets_its_reason(content, code, words):
    skipped = refusal(content())
    assert skipped.code == code
    assert words in skipped.reason


@pytest.mark.parametrize("pack", [gzipped, lambda content: zipped({"a": content})], ids=["gzip", "zip"])
def test_a_bomb_is_refused_and_the_other_files_go_on(pack, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION", limits.MEGABYTE)
    bomb = pack(volume(1).to_bytes()[:352] + bytes(20 * limits.MEGABYTE))
    reading = read_files({"bomb": bomb, "slice": dicom(), "zip": zipped({"a": dicom(1)})})
    assert [(skipped.file, skipped.code) for skipped in reading.skipped] == [("bomb", "too_large")]
    assert "300 times" in reading.skipped[0].reason
    assert holds_slices(reading.scans[0], [0, 1])


@pytest.mark.parametrize("pack", [dict, lambda files: {"a.zip": zipped(files)}], ids=["loose", "zipped"])
@pytest.mark.parametrize(
    ("limit", "value", "code"),
    [
        ("MAX_FILES", 3, "too_many_files"),
        ("MAX_BYTES", 30_000, "too_large"),
        ("MAX_FRAMES", 3, "too_large"),
        ("MAX_UPLOAD_FRAMES", 3, "too_large"),
    ],
)
def test_past_a_limit_no_part_of_a_scan_is_read(pack, limit, value, code, monkeypatch):
    monkeypatch.setattr(limits, limit, value)
    assert only_scan(pack(series(3))).count == 3
    reading = read_files(pack(series(4)))
    assert reading.scans == []
    assert [skipped.code for skipped in reading.skipped] == [code]
    assert "limit" in reading.skipped[0].reason


def test_a_scan_of_more_files_than_may_be_open_is_read(tmp_path):
    for index in range(150):
        (tmp_path / str(index)).write_bytes(dicom(ImagePositionPatient=[0, 0, index]))
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 100, before[1]))  # noqa: PTH208
    try:
        (scan,) = read(sources_from([tmp_path])).scans
        assert [found.position for found in scan.slices()] == list(range(149, -1, -1))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


def test_a_folder_is_walked_past_loops_pipes_and_missing_files(tmp_path):
    folder = tmp_path / "scan"
    (folder / "deep").mkdir(parents=True)
    (folder / "deep" / "IM1").write_bytes(dicom())
    (folder / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe")
    reading = read(sources_from([folder, tmp_path / "gone"]))
    assert [scan.name for scan in reading.scans] == ["scan/deep/IM1"]
    assert [(s.file, s.code) for s in reading.skipped] == [
        ("gone", "unreadable"),
        ("scan/pipe", "unreadable"),
    ]


@pytest.mark.parametrize("on_disk", [True, False])
def test_files_packed_end_to_end_are_read_apart(on_disk, tmp_path):
    files = {"a": dicom(0), "empty": b"", "b": zipped({"1": dicom(1)}), "cut": dicom(3)[:-9], "c": dicom(2)}
    pack = tmp_path / "pack"
    pack.write_bytes(b"".join(files.values()))
    sources, offset = [], 0
    for name, content in files.items():
        span = (offset, len(content))
        sources.append(
            Source(name, lambda: pack.open("rb") if on_disk else io.BytesIO(pack.read_bytes()), span)
        )
        offset += len(content)
    reading = read(sources)
    assert holds_slices(reading.scans[0], range(3))
    assert [skipped.code for skipped in reading.skipped] == ["damaged", "empty"]


def test_a_storage_outage_is_not_blamed_on_the_file():
    def down():
        raise ConnectionError

    with pytest.raises(ConnectionError):
        read([Source("a", down)])


def test_training_reads_the_slice_that_an_upload_gives(tmp_path):
    (tmp_path / "a").write_bytes(dicom())
    assert read_slice(tmp_path / "a").hash == next(only_scan({"a": dicom()}).slices()).hash
    with pytest.raises(Unreadable, match="does not exist"):
        read_slice(tmp_path / "b")


def tarred(files, mode="w"):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=mode) as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return file.getvalue()


def by_7_zip(files, *options):
    if not shutil.which("7z"):
        pytest.skip("7z is not installed")
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        subprocess.run(["7z", "a", *options, "out.x", *files], cwd=folder, check=True, capture_output=True)
        return Path(folder, "out.x").read_bytes()


PACKERS = {
    "tar": tarred,
    "tar.gz": lambda files: tarred(files, "w:gz"),
    "tar.bz2": lambda files: tarred(files, "w:bz2"),
    "tar.xz": lambda files: tarred(files, "w:xz"),
    "7z": lambda files: by_7_zip(files, "-t7z", "-mx=1"),
    "Deflate64": lambda files: by_7_zip(files, "-tzip", "-mm=Deflate64"),
    "bzip2 zip": lambda files: zipped(files, zipfile.ZIP_BZIP2),
    "LZMA zip": lambda files: zipped(files, zipfile.ZIP_LZMA),
}


@pytest.mark.parametrize("kind", PACKERS)
def test_another_archive_gives_its_scan(kind):
    reading = read_files({"a": PACKERS[kind](series(3) | {"empty": b"", "viewer.exe": b"MZ" + bytes(999)})})
    assert holds_slices(reading.scans[0], range(3))
    assert [(one.file, one.code) for one in reading.skipped] == [
        ("a/empty", "empty"),
        ("a/viewer.exe", "unsupported"),
    ]


@pytest.mark.parametrize("kind", PACKERS)
def test_an_archive_that_is_cut_short_gives_no_part_of_its_scan(kind):
    content = PACKERS[kind](series(6))
    assert refusal(content[: len(content) // 1024 * 512]).code == "damaged"


@pytest.mark.parametrize("kind", ["tar.gz", "7z", "bzip2 zip"])
def test_the_limits_hold_for_every_archive(kind, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION", limits.MEGABYTE)
    monkeypatch.setattr(limits, "MAX_FILES", 3)
    assert refusal(PACKERS[kind]({"a": bytes(8 * limits.MEGABYTE)})).code == "too_large"
    assert refusal(PACKERS[kind](series(4))).code == "too_many_files"


@pytest.mark.parametrize("names_too", ["on", "off"])
def test_a_7z_with_a_password_says_so(names_too):
    assert refusal(by_7_zip(series(1), "-t7z", "-psecret", f"-mhe={names_too}")).code == "encrypted"
