"""Real scans go from DCMTK and from Orthanc through `drapnet serve`, and their results arrive in Orthanc."""

import subprocess

import psutil
import pytest
from pydicom import dcmread, uid

from tests.dicom_results.validation import errors
from tests.live import DRAPNET, serving
from tests.pacs.network import Orthanc, saved, storescu
from tests.servers import HOST, ROOT, free_port, wait_until

SCANS = ROOT.parent / "shared" / "data" / "scans"

pytestmark = [
    pytest.mark.skipif(not SCANS.exists(), reason="../shared/data is absent."),
    pytest.mark.filterwarnings("ignore:Invalid value for VR UI"),
]


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("hospital"), free_port()
    with (
        Orthanc(folder / "orthanc", port) as orthanc,
        serving(folder, "--dicom-port", port, dicom_quiet_seconds=1) as live,
    ):
        for peer in (["SCANNER"], ["ORTHANC", "--port", str(orthanc.port)]):
            subprocess.run([*DRAPNET, "peers", "add", *peer, "--host", HOST], env=live.env, check=True)
        live.orthanc, live.dicom_port, live.admin = orthanc, port, live.client("admin")
        wait_until(lambda: traffic(live)["listening"], "the listener")
        yield live


def traffic(live):
    return live.admin.get("/admin/pacs").json()


def case_from(live, sender, count):
    def read():
        latest = [one for one in traffic(live)["received"] if one["sender"] == sender]
        return (
            latest and (latest[0]["state"], latest[0]["instances"]) == ("read", count) and latest[0]["cases"]
        )

    [case_id] = wait_until(read, "the series to be read")
    case = live.admin.get(f"/cases/{case_id}").json()
    assert len(case["slices"]) == count
    return case


def check_result_in_orthanc(live, case, folder):
    """Returns Orthanc's ids for our objects."""
    reader, api, path = live.client("junior"), live.orthanc.api, f"/cases/{case['id']}/deliveries"
    wait_until(lambda: reader.get(path).json()["deliveries"][0]["state"] == "sent", "the delivery")
    [study] = api.post(
        "/tools/find", json={"Level": "Study", "Query": {"PatientID": case["patient_id"]}}
    ).json()
    ours = {}
    for instance in api.get(f"/studies/{study}/instances").json():
        file = folder / instance["ID"]
        file.write_bytes(api.get(f"/instances/{instance['ID']}/file").content)
        if (dataset := dcmread(file)).Manufacturer == "DRAPNet":
            assert (dataset.StudyInstanceUID, errors(file)) == (case["study_uid"], [])
            ours[instance["ID"]] = dataset
    heatmaps = sorted(
        (one for one in ours.values() if one.Modality == "OT"), key=lambda one: one.InstanceNumber
    )
    keys = [case["slices"][index]["sop_uid"] for index in case["key_slices"]]
    assert [one.SourceImageSequence[0].ReferencedSOPInstanceUID for one in heatmaps] == keys
    assert [one.Modality for one in ours.values()].count("SEG") == 1
    [report] = (one for one in ours.values() if one.Modality == "SR")
    *_, read = report.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence
    assert [one.ReferencedSOPInstanceUID for one in read.ReferencedSOPSequence] == [
        one["sop_uid"] for one in case["slices"]
    ]
    return list(ours)


def test_every_server_listens_on_loopback_alone(hospital):
    served = psutil.Process(hospital.popen.pid)
    processes = [psutil.Process(hospital.orthanc.popen.pid), served, *served.children()]
    bound = [one.laddr.ip for each in processes for one in each.net_connections() if one.status == "LISTEN"]
    assert bound == [HOST] * 4


def test_a_scan_from_storescu_has_its_result_delivered_after_orthanc_was_down(hospital, tmp_path):
    slices = [dcmread(path) for path in sorted((SCANS / "cap").iterdir())]
    study, series = uid.generate_uid(), uid.generate_uid()
    for one in slices:
        one.StudyInstanceUID, one.SeriesInstanceUID, one.SOPInstanceUID = study, series, uid.generate_uid()
    assert storescu(hospital.dicom_port, saved(tmp_path, slices), "--propose-lossless").wait() == 0
    case = case_from(hospital, "SCANNER", len(slices))
    assert case["study_uid"] == study
    hospital.orthanc.kill()
    hospital.client("junior").post(f"/cases/{case['id']}/deliveries").raise_for_status()
    wait_until(lambda: traffic(hospital)["deliveries"][0]["attempts"], "a failed attempt")
    hospital.orthanc.start()
    check_result_in_orthanc(hospital, case, tmp_path)


def test_a_scan_from_orthanc_gets_its_result_in_the_same_study_and_no_loop_follows(hospital, tmp_path):
    api, paths = hospital.orthanc.api, list((SCANS / "cancer").iterdir())
    [study] = {api.post("/instances", content=path.read_bytes()).json()["ParentStudy"] for path in paths}
    api.post("/modalities/drapnet/echo", json={}).raise_for_status()
    api.post("/modalities/drapnet/store", json=[study]).raise_for_status()
    case = case_from(hospital, "ORTHANC", len(paths))
    hospital.client("junior").post(f"/cases/{case['id']}/deliveries").raise_for_status()
    ours = check_result_in_orthanc(hospital, case, tmp_path)
    assert len(api.get(f"/studies/{study}/instances").json()) == len(paths) + len(ours)

    before = hospital.admin.get("/cases").json()["cases"]
    api.post("/modalities/drapnet/store", json=[study]).raise_for_status()
    wait_until(
        lambda: all(one["state"] in ("read", "skipped") for one in traffic(hospital)["received"]), "quiet"
    )
    skipped = [why["code"] for one in traffic(hospital)["received"] for why in one["skipped"]]
    assert (skipped, hospital.admin.get("/cases").json()["cases"]) == (["own_result"] * 3, before)
    assert hospital.admin.get(f"/cases/{case['id']}").json()["result_id"] == case["result_id"]
    assert [word for word in (case["patient_id"], case["study_uid"]) if word in hospital.output()] == []
