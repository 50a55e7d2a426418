"""From a CSV of accessions in Orthanc, over TLS, to the results that a RIS reads from the feed."""

import re
import subprocess
import sys

from sqlalchemy import select

from drapnet.store.tables.pulls import Pull
from tests.dicom_results.sources import encoded
from tests.live import DRAPNET, environment, serving
from tests.pacs.certificates import tls_settings
from tests.pacs.fetching.scripted import chest, other_series
from tests.pacs.network import Orthanc, name_peer
from tests.servers import ROOT, free_port, wait_until


def test_a_ris_follows_the_feed_to_the_results_of_scans_pulled_from_orthanc_over_tls(tmp_path, certificates):
    port, secure = free_port(), tls_settings(certificates, dicom_tls_require_client_cert=True)
    listed = tmp_path / "list.csv"
    with (
        Orthanc(tmp_path / "orthanc", port, certificates) as orthanc,
        serving(tmp_path, "--dicom-port", port, **secure) as live,
    ):

        def pull(rows):
            listed.write_text(f"accession,label\n{rows}")
            command = [*DRAPNET, "pull", listed, "--peer", "ORTHANC"]
            return subprocess.check_output(command, env=live.env, text=True)

        for one in (
            chest(1, "SECRET1") + other_series(1, "SECRET1") + chest(2, "SECRET2") + chest(3, "SECRET3")
        ):
            orthanc.api.post("/instances", content=encoded(one)).raise_for_status()
        name_peer(live.site, "ORTHANC", orthanc.port, tls=True)
        admin = live.client("admin")
        wait_until(lambda: admin.get("/admin/pacs").json()["listening"], "the listener")
        assert "Line 3, SECRET9: Not found" in pull("SECRET1,COVID-19\nSECRET9,HC")

        # Now Orthanc can't call back.
        unreachable = {"AET": "DRAPNET", "Host": "127.0.0.1", "Port": free_port(), "UseDicomTls": True}
        orthanc.api.put("/modalities/drapnet", json=unreachable).raise_for_status()
        assert "fetched: 1. Here already: 1. Missed: 0." in pull("SECRET1,COVID-19\nSECRET2,SPT")
        with live.site.session() as db:
            assert db.scalars(select(Pull.retrieval).order_by(Pull.created_at)).all() == ["C-MOVE", "C-GET"]
        assert [one["instances"] for one in admin.get("/admin/pacs").json()["received"]] == [3, 3]

        _, script = re.findall(
            r"```python\n(.*?)```", (ROOT / "docs/reference/api.md").read_text(), re.DOTALL
        )
        token = live.client("integration").headers["Authorization"].removeprefix("Bearer ")
        ris = environment(url=live.url, token=token)
        lines = subprocess.check_output([sys.executable, "-c", script], env=ris, cwd=tmp_path, text=True)
        results = {accession: rest for accession, *rest in (line.split("\t") for line in lines.splitlines())}
        assert {accession: label for accession, (_, label, _) in results.items()} == {
            "SECRET1": "COVID-19",
            "SECRET2": "SPT",
        }
        assert {finding for finding, *_ in results.values()} <= {"clear", "unsure", "abnormal"}
        assert "SECRET" not in live.output()
