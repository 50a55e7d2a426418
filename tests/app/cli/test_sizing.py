import pytest

from app.cli import sizing

GB = 2**30


@pytest.mark.parametrize(
    ("cores", "memory", "api_processes", "workers"),
    [
        (1, GB, 1, 1),
        (1, 64 * GB, 1, 1),
        (2, 4 * GB, 1, 1),
        (2, 8 * GB, 1, 2),
        (7, 64 * GB, 1, 5),
        (8, 64 * GB, 2, 6),
        (96, 512 * GB, 4, 6),
        (16, 4 * GB, 1, 1),
    ],
)
def test_more_processes_start_only_with_spare_cores_and_memory(cores, memory, api_processes, workers):
    machine = sizing.Machine(cores, memory)
    assert (machine.api_processes(), machine.workers()) == (api_processes, workers)


def test_a_containers_limits_count(tmp_path, monkeypatch):
    monkeypatch.setattr(sizing, "CGROUP", tmp_path)
    whole = sizing.this_machine()
    for cpu, memory, expected in [
        ("max 100000", "max", whole),
        ("50000 100000", "99", sizing.Machine(1, 99)),
    ]:
        (tmp_path / "cpu.max").write_text(f"{cpu}\n")
        (tmp_path / "memory.max").write_text(f"{memory}\n")
        assert sizing.this_machine() == expected
