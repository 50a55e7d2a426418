"""What `docker compose config` and actionlint make of our files."""

import re
import subprocess
import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.deployment.containers import compose_config, dockerfile_stages
from tests.servers import ROOT, program


def published(services):
    return {
        name: [port["host_ip"] for port in one["ports"]] for name, one in services.items() if one.get("ports")
    }


def test_only_the_web_port_is_published_and_plain_http_stays_on_loopback():
    assert published(compose_config()) == {"api": ["127.0.0.1"]}
    assert published(compose_config("https")) == {"proxy": ["0.0.0.0"]}


def test_every_lasting_service_restarts_and_has_a_health_check():
    services = compose_config("https", "gpu", "dicom")
    lasting = {name for name, one in services.items() if "restart" in one and "healthcheck" in one}
    assert services.keys() - lasting == {"secrets", "migrate"}


def test_no_service_is_given_a_fixed_secret():
    for service in compose_config("https", "gpu").values():
        for name, value in service.get("environment", {}).items():
            assert "@" not in value
            assert not re.search("PASS|SECRET|KEY|TOKEN", name) or value.startswith("/secrets")


def test_the_gpu_switch_reaches_both_workers_and_nothing_else():
    services = compose_config("gpu")
    on_gpu = {name: one for name, one in services.items() if "DRAPNET_DEVICE" in one.get("environment", {})}
    assert on_gpu.keys() == {"worker", "retrainer"}
    for service in on_gpu.values():
        assert service["environment"]["DRAPNET_DEVICE"] == "cuda"
        assert service["build"]["args"] == {"TORCH_INDEX": ""}
        assert service["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]


def test_the_image_is_built_in_one_stage_and_runs_in_another_without_root():
    _, final = dockerfile_stages()
    assert int(dict(final)["USER"]) > 0


def test_every_dependency_is_pinned_within_its_bounds():
    lines = (ROOT / "constraints.txt").read_text().splitlines()[1:]
    pins = {canonicalize_name(name): version for name, version in (line.split("==") for line in lines)}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for wanted in map(Requirement, project["dependencies"] + project["optional-dependencies"]["dev"]):
        assert wanted.specifier, f"{wanted} has no bounds"
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier, "Run `make constraints`."


def test_the_workflow_passes_actionlint():
    subprocess.run([program("actionlint"), *ROOT.glob(".github/workflows/*.yml")], check=True)


def test_snaps_docker_can_start_the_containers():
    assert not any("security_opt" in service for service in compose_config("https", "gpu", "dicom").values())
