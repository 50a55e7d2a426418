import io
import json
import socket
import zipfile

import pytest
from sqlalchemy import text

from drapnet.phantom.files import dicom_bytes
from tests.live import serving
from tests.servers import HOST, wait_until

NAME = "Quillfeather"


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_patients_name_reaches_no_log_whatever_fails(postgres_url, tmp_path):
    tags = {"PatientName": f"{NAME}^Ada", "PatientID": NAME, "SeriesDescription": NAME * 9}
    good = dicom_bytes(size=256, **tags)
    # pydicom warns of each of these by quoting it.
    odd = dicom_bytes(
        size=256, seed=1, StudyInstanceUID=NAME, SpecificCharacterSet=NAME, StudyDate=NAME, **tags
    )
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr(f"{NAME}/{NAME}.dcm", good[:2000])
    contents = [good, odd, good[: len(good) // 2], NAME.encode(), zipped.getvalue(), zipped.getvalue()[:-9]]
    files = [("files", (f"{NAME}-{number}.dcm", content)) for number, content in enumerate(contents)]

    with serving(tmp_path, database_url=postgres_url) as live, live.client() as reader:
        reader.headers.update(
            dict.fromkeys(["X-Request-ID", "User-Agent", "Referer", "X-Forwarded-For"], NAME)
        )
        answer = reader.post("/predict?wait=120", files=files, data={"reference": NAME})
        assert answer.json()["cases"] and answer.json()["skipped"]
        assert reader.post("/cases/search", json={"text": NAME}).json()["cases"]
        multipart = {"Content-Type": f"multipart/form-data; boundary={NAME}"}
        refused = [
            reader.get(f"/{NAME}?q={NAME}"),
            reader.get(f"/cases/{NAME}"),
            reader.get(f"/cases?filter={NAME}"),
            reader.request(NAME.upper(), "/cases"),
            reader.post("/session", json={"name": NAME, "password": NAME}),
            reader.post("/predict", content=f"--{NAME}\r\n{NAME}\r\n", headers=multipart),
            reader.get("/cases", headers={"Authorization": f"Bearer {NAME}"}),
        ]
        assert all(response.is_client_error for response in refused)
        with socket.create_connection((HOST, live.port)) as raw:
            raw.sendall(f"GET /{NAME} {NAME}\r\n\r\n".encode())
            assert b"400" in raw.recv(100)

        # The database's own errors quote the whole row, first in the worker and then in the API.
        failed, another = [], dicom_bytes(size=256, seed=2, **tags)
        for table in ("cases", "upload_files"):
            with live.site.engine.begin() as connection:
                connection.execute(text(f"ALTER TABLE {table} ADD CHECK (false) NOT VALID"))
            failed.append(reader.post("/predict?wait=0", files={"files": (f"{NAME}.dcm", another)}))
            wait_until(lambda: "CheckViolation" in live.output(), "the worker's failure")
        assert [response.status_code for response in failed] == [202, 500]

    assert NAME.lower() not in live.output().lower()
    lines = [json.loads(line) for line in live.output().splitlines() if line.startswith("{")]
    assert {line["process"] for line in lines if "CheckViolation" in str(line)} == {"web", "worker"}
    logged = next(line for line in lines if line.get("request_id") == answer.headers["x-request-id"])
    assert logged.items() >= {"method": "POST", "route": "/predict", "status": 200}.items()
