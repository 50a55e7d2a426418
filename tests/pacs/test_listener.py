"""The listener's own process, called by DCMTK and by pynetdicom."""

import subprocess
import sys
from datetime import timedelta

import pytest
from pydicom import dcmread, uid
from pynetdicom import AE
from pynetdicom.sop_class import Verification
from sqlalchemy import select, update

from drapnet.settings import Settings
from drapnet.store.site import open_site
from drapnet.store.tables.base import now
from drapnet.store.tables.pacs import ReceivedSeries
from drapnet.store.tables.uploads import UploadFile
from tests.live import environment
from tests.pacs.network import dcmtk, listener, name_peer, saved, scan, storescu
from tests.readers import listed
from tests.servers import HOST


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("listener")
    site = open_site(Settings(data_dir=folder / "site", database_url=None))
    name_peer(site, "SCANNER")
    with listener(site, folder) as process:
        process.site = site
        yield process
    site.close()


def stored(site):
    with site.session() as db:
        blobs = db.scalars(select(UploadFile.blob)).all()
    found = []
    for blob in blobs:
        with site.blobs.local(blob) as path:
            found.append(dcmread(path))
    return found


def echo(port, title, called="DRAPNET"):
    command = [dcmtk("echoscu"), "-aet", title, "-aec", called, HOST, str(port)]
    return subprocess.run(command, capture_output=True, text=True).stderr


def call(port, sop_class, syntaxes=uid.ExplicitVRLittleEndian):
    scanner = AE("SCANNER")
    scanner.add_requested_context(sop_class, syntaxes)
    return scanner.associate(HOST, port, ae_title="DRAPNET")


def test_only_a_named_title_from_its_named_address_is_let_in(shared):
    assert echo(shared.port, "SCANNER") == ""
    assert "Called AE Title Not Recognized" in echo(shared.port, "SCANNER", called="OTHER")
    assert "Calling AE Title Not Recognized" in echo(shared.port, "NEW")
    assert "Rejected 'NEW' at 127.0.0.1" in shared.output()
    name_peer(shared.site, "NEW", host="127.0.0.2")
    assert "Calling AE Title Not Recognized" in echo(shared.port, "NEW")
    name_peer(shared.site, "NEW", host="localhost")
    assert echo(shared.port, "NEW") == ""


def test_a_caller_that_cannot_be_checked_is_told_to_try_later(site, tmp_path):
    with listener(site, tmp_path) as process:
        assert "Rejected Permanent" in echo(process.port, "SCANNER")
        with site.engine.begin() as connection:
            connection.exec_driver_sql("DROP TABLE peers")
        assert "Rejected Transient" in echo(process.port, "SCANNER")


def test_a_lossless_syntax_is_chosen_over_a_lossy_one(shared):
    association = call(shared.port, uid.CTImageStorage, [uid.JPEG2000, uid.JPEGLosslessSV1])
    assert association.accepted_contexts[0].transfer_syntax == [uid.JPEGLosslessSV1]
    association.release()


@pytest.mark.filterwarnings("ignore")
def test_a_private_kind_of_object_with_a_faulty_header_is_taken_and_no_detail_is_logged(shared):
    faults = {"StudyInstanceUID": "Roe.x", "PatientID": "Roe" * 30, "SpecificCharacterSet": "Roe"}
    [odd] = scan(slices=1, SOPClassUID="1.3.12.2.1107.5.9.1", PatientName="Roe^Jane", **faults)
    association = call(shared.port, odd.SOPClassUID)
    assert association.send_c_store(odd).Status == 0
    association.release()
    assert odd.PixelData in [dataset.PixelData for dataset in stored(shared.site)]
    assert "Roe" not in shared.output()
    assert odd.SOPInstanceUID not in shared.output()


def test_a_request_in_many_small_fragments_is_kept_whole_and_an_echo_may_follow(shared):
    [dataset] = scan(seed=5, slices=1, size=64)
    scanner = AE("SCANNER")
    scanner.add_requested_context(uid.CTImageStorage, uid.ImplicitVRLittleEndian)
    scanner.add_requested_context(Verification)
    association = scanner.associate(HOST, shared.port, ae_title="DRAPNET")
    association.acceptor.primitive.maximum_length_received = 50
    assert (association.send_c_store(dataset, 513).Status, association.send_c_echo().Status) == (0, 0)
    association.release()
    [kept] = (one for one in stored(shared.site) if one.SOPInstanceUID == dataset.SOPInstanceUID)
    assert (kept.PixelData, kept.file_meta.TransferSyntaxUID) == (
        dataset.PixelData,
        uid.ImplicitVRLittleEndian,
    )


def test_an_instance_that_cannot_be_stored_is_not_acknowledged(site, tmp_path):
    name_peer(site, "SCANNER")
    with listener(site, tmp_path, min_free_bytes=2**60) as process:
        association = call(process.port, uid.CTImageStorage)
        answer = association.send_c_store(scan(slices=1)[0])
        association.release()
    assert (answer.Status, answer.ErrorComment) == (0xA700, "The server's disk is nearly full")
    assert stored(site) == []


@pytest.mark.both_databases
def test_ten_senders_at_once_lose_nothing(site, db, tmp_path):
    name_peer(site, "SCANNER")
    common = scan(seed=99, slices=4, size=64)
    own = [scan(seed=seed, slices=8, size=64) for seed in range(10)]
    folders = [saved(tmp_path / str(number), common + slices) for number, slices in enumerate(own)]
    with listener(site, tmp_path) as process:
        senders = [storescu(process.port, paths) for paths in folders]
        assert [sender.wait() for sender in senders] == [0] * 10
    sent = [(one.SOPInstanceUID, one.PixelData) for slices in (common, *own) for one in slices]
    assert sorted((one.SOPInstanceUID, one.PixelData) for one in stored(site)) == sorted(sent)
    assert sorted(db.scalars(select(ReceivedSeries.instances))) == [4] + [8] * 10
    assert len(list(site.blobs.keys("uploads"))) == len(sent)


def test_a_kill_in_mid_series_loses_nothing_and_the_outage_is_no_quiet_period(
    site, db, tmp_path, client, fall_quiet
):
    name_peer(site, "SCANNER")
    paths, admin = saved(tmp_path / "scan", scan()), client("admin")
    with listener(site, tmp_path) as process:
        assert storescu(process.port, paths[:5]).wait() == 0
        process.kill()
        db.execute(update(ReceivedSeries).values(quiet_since=now() - timedelta(hours=1)))
        db.commit()
        restarted = now()
        process.start()
        assert db.scalar(select(ReceivedSeries.quiet_since)) > restarted
        assert storescu(process.port, paths[5:]).wait() == 0
        assert process.stop() == 0
    fall_quiet()
    [case_id] = listed(admin)
    assert len(admin.get(f"/cases/{case_id}").json()["slices"]) == 8


def test_a_port_in_use_is_named(shared, tmp_path):
    env = environment(data_dir=shared.site.settings.data_dir)
    second = subprocess.run(shared.command, env=env, capture_output=True, text=True)
    assert second.returncode == 1
    assert f"Can't listen on {HOST}:{shared.port}" in second.stderr


def test_the_listener_loads_neither_torch_nor_our_decoders():
    check = "import app.pacs.__main__, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", check], text=True).split()
    assert {"torch", "highdicom", "drapnet.files.dicom_pixels"}.isdisjoint(loaded)
