"""Run by the released code, in its own tree: make two sites from phantoms, and a backup of each.

    python fill_released_sites.py FOLDER POSTGRES_URL PEER_PORT

The SQLite site serves the model that it was installed with. The PostgreSQL site has promoted one of its own.
"""

import hashlib
import json
import shutil
import sys
from pathlib import Path

from fastapi.testclient import TestClient

from app.web.app import create_app
from drapnet.model.manifest import SHIPPED
from drapnet.pacs import receiving, series
from drapnet.pacs.instance import identify
from drapnet.phantom.files import dicom_bytes, png_bytes, scan_files, write_scan
from drapnet.registry import holdout, promotion, versions
from drapnet.settings import Settings
from drapnet.store import jobs
from drapnet.store.backup.restore import restore
from drapnet.store.backup.write import back_up
from drapnet.store.site import open_site
from tests.live import PASSWORD, run_due, token_for
from worker import runner

ACCOUNTS = {"ada": "admin", "ann": "junior", "Zoë": "senior", "ris": "service"}
SMALL = {"size": 256, "synthetic": False}

folder, postgres_url, peer_port = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
site = open_site(Settings(data_dir=folder / "sqlite", min_free_bytes=0, dicom_quiet_seconds=1e-6))
client = TestClient(create_app(site))
tokens = {
    name: token_for(site, role, name, PASSWORD * (name == "ann") or None)[1]
    for name, role in ACCOUNTS.items()
}


def call(name, method, path, **options):
    headers = {"Authorization": f"Bearer {tokens[name]}", **options.pop("headers", {})}
    return client.request(method, path, headers=headers, **options).raise_for_status()


def send(key, files):
    parts = [("files", file) for file in files]
    return call("ris", "POST", "/predict?wait=0", files=parts, headers={"Idempotency-Key": key}).json()["id"]


def receive(name, seed):
    for path in write_scan(folder / name, "CAP", seed, slices=2, **SMALL):
        receiving.keep(site, identify(path, path.name), "SCANNER")


def save(site, name):
    with (folder / name).open("wb") as out:
        back_up(site, out)


send("scan", scan_files("COVID-19", 1, slices=3, PatientID="007", PatientName="Roe^Jane", **SMALL))
send("picture", [("chest.png", png_bytes("HC", 2, **SMALL))])
refused = send("notes", [("notes.txt", b"not an image")])
receive("read", 3)
series.queue_complete(site)
run_due(site)

listed = call("ada", "GET", "/cases").json()["cases"]
scan, picture, received = sorted(case["id"] for case in listed)
for reader in ("ann", "Zoë"):
    call(reader, "PUT", f"/cases/{scan}/vote", json={"label": "COVID-19", "slices": [1]})
call("ann", "PUT", f"/cases/{scan}/feedback", json={"comment": "Both lower lobes."})
call("ann", "PUT", f"/cases/{received}/vote", json={"label": "SPT", "slices": [0]})
call("Zoë", "PUT", f"/cases/{picture}/confirmation", json={"label": "HC", "method": "pcr"})
with site.session() as db:
    holdout.split_site(db)
    db.commit()

facts = {"tokens": tokens, "scan": scan, "received": received, "refused": refused, "cases": {}, "pixels": {}}
for case_id in (scan, picture, received):
    case = facts["cases"][case_id] = call("ada", "GET", f"/cases/{case_id}").json()
    for index in range(len(case["slices"])):
        path = f"/cases/{case_id}/slices/{index}/pixels"
        facts["pixels"][path] = hashlib.sha256(call("ada", "GET", path).content).hexdigest()

# Work that waits: an upload whose worker was lost, another upload, a rerun, a delivery and a series.
slice_file = folder / "waiting.dcm"
slice_file.write_bytes(dicom_bytes("COVID-19", 4, **SMALL))
facts["waiting"] = [send("lost", [("lost.png", png_bytes("HC", 5, **SMALL))])]
site.settings.lease_seconds = 1e-6
runner.claim(site, jobs.SLICES)
facts["waiting"].append(send("waiting", [(slice_file.name, slice_file.read_bytes())]))
call("ann", "POST", f"/cases/{picture}/rerun?wait=0")
call("ada", "POST", "/admin/peers", json={"ae_title": "PACS", "host": "127.0.0.1", "port": peer_port})
call("Zoë", "POST", f"/cases/{scan}/deliveries")
receive("arriving", 6)
save(site, "sqlite.zip")
site.close()

other = open_site(Settings(data_dir=folder / "postgresql", database_url=postgres_url))
with (folder / "sqlite.zip").open("rb") as backup:
    restore(other, backup)
own = shutil.copytree(SHIPPED, folder / "own")
manifest = json.loads((own / "manifest.json").read_text())
facts["shipped"], facts["own"] = manifest["version"], "site-own"
(own / "manifest.json").write_text(json.dumps(manifest | {"version": facts["own"]}))
with other.session() as db:
    versions.enter(db, other.blobs, own, "added")
    promotion.promote(db, facts["own"], None, "Trained on our scanner.")
save(other, "postgresql.zip")
other.close()
(folder / "facts.json").write_text(json.dumps(facts))
