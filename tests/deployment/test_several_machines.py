from drapnet.phantom.files import scan_files
from tests.live import DRAPNET, environment, serving
from tests.servers import Process, wait_until


def test_a_worker_elsewhere_shares_only_postgres_redis_and_s3(postgres_url, redis_url, s3_url, tmp_path):
    shared = {"database_url": postgres_url, "broker_url": redis_url, "storage_url": f"{s3_url}/site"}
    env = environment(data_dir=tmp_path / "elsewhere", **shared)
    with (
        Process([*DRAPNET, "worker", "--queue", "diagnose"], tmp_path / "worker.log", env=env),
        serving(tmp_path, "--no-worker", **shared) as api,
        api.client() as reader,
    ):
        files = [("files", file) for file in scan_files("COVID-19", size=256, slices=12)]
        [case] = reader.post("/predict?wait=120", files=files).json()["cases"]
        for kind in ("image", "heatmap", "overlay"):
            assert reader.get(case["slices"][6][f"{kind}_url"]).content.startswith(b"\x89PNG")
        assert list(api.site.blobs.keys(f"cases/{case['id']}"))

        def scratch_files():
            folders = (api.site.settings.data_dir, tmp_path / "elsewhere")
            return [
                path
                for folder in folders
                for path in folder.rglob("*")
                if path.is_file() and path.stat().st_size and path.name != "reserve"
            ]

        wait_until(lambda: not scratch_files(), "both machines to hold no file", 10)
