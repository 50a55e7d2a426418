import json

import pytest
import torch
from safetensors.torch import load_file, save_file

from drapnet.model.bundle import SHIPPED, WEIGHTS_FILE, Bundle
from drapnet.model.manifest import MANIFEST_FILE, BadBundle


def test_a_saved_bundle_opens_whole(shipped, tmp_path):
    shipped.save(tmp_path)
    again = Bundle.load(tmp_path)
    assert again.manifest == shipped.manifest
    torch.testing.assert_close(again.memory, shipped.memory)
    for first, second in zip(again.networks, shipped.networks, strict=True):
        torch.testing.assert_close(first.state_dict(), second.state_dict())


def test_the_shipped_bundle_is_under_twenty_megabytes():
    assert sum(file.stat().st_size for file in SHIPPED.iterdir()) < 20e6


def drop_a_weight(folder):
    weights = load_file(folder / WEIGHTS_FILE)
    weights.pop("0.head.dense.weight")
    save_file({name: weight.clone() for name, weight in weights.items()}, folder / WEIGHTS_FILE)


def spoil_a_weight(folder):
    weights = {name: weight.clone() for name, weight in load_file(folder / WEIGHTS_FILE).items()}
    weights["0.head.dense.weight"][0, 0] = float("nan")
    save_file(weights, folder / WEIGHTS_FILE)


def raise_the_format(folder):
    manifest = json.loads((folder / MANIFEST_FILE).read_text())
    (folder / MANIFEST_FILE).write_text(json.dumps(manifest | {"format": 2}))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / WEIGHTS_FILE).unlink(), "missing"),
        (lambda folder: (folder / WEIGHTS_FILE).write_bytes(b"cut short"), "damaged"),
        (lambda folder: (folder / MANIFEST_FILE).unlink(), "no readable manifest"),
        (drop_a_weight, "not those of its manifest"),
        (spoil_a_weight, "not all numbers"),
        (raise_the_format, "newer"),
    ],
)
def test_a_damaged_bundle_is_refused_and_never_filled_with_random_weights(shipped, tmp_path, damage, message):
    shipped.save(tmp_path)
    damage(tmp_path)
    with pytest.raises(BadBundle, match=message):
        Bundle.load(tmp_path)
