import pytest
import torch

from drapnet.model.device import NoSuchDevice, choose_device


@pytest.fixture
def gpus(monkeypatch):
    def install(*capabilities):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: capabilities[index])
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_86", "sm_90a", "compute_120"])

    return install


@pytest.mark.parametrize(
    ("capabilities", "chosen"),
    [
        ([(6, 1)], "cpu"),
        ([(7, 0)], "cpu"),
        ([(8, 9)], "cuda"),
        ([(9, 0)], "cuda"),
        ([(13, 0)], "cuda"),
        ([(6, 1), (7, 5)], "cuda:1"),
    ],
)
def test_auto_takes_only_a_gpu_that_torch_has_code_for(gpus, capabilities, chosen):
    gpus(*capabilities)
    assert str(choose_device("auto")) == chosen


def test_a_named_gpu_that_is_too_old_is_refused_with_the_reason(gpus):
    gpus((6, 1))
    with pytest.raises(NoSuchDevice, match=r"capability 6\.1"):
        choose_device("cuda")
