import numpy as np
import pytest
import torch

from drapnet.diagnosis.gate import Gate
from drapnet.diagnosis.gate_network import KINDS, SIZE, GateNetwork
from drapnet.files.reader import read
from drapnet.files.sources import source_of
from drapnet.imaging.heatmap import display, png
from drapnet.phantom.anatomy import draw
from drapnet.phantom.files import dicom_bytes, scan_files
from training.gate import fit, gather, material
from training.gate.examples import Examples


@pytest.fixture(scope="module")
def pieces(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gate")
    (folder / "photo.png").write_bytes(png(np.random.default_rng(0).integers(0, 256, (99, 99), np.uint8)))
    (folder / "ct-abdomen.dcm").write_bytes(dicom_bytes(size=160, level=1.15))
    (scan,) = read([source_of(*file) for file in scan_files(size=160, slices=24)]).scans
    picture = material.Piece(display(draw(size=160).pixels, True), False, "chest", "pictures")
    others = map(gather.other, sorted(folder.iterdir()))
    material.save(
        [picture, *gather.phantoms(2), *gather.scan_slices(scan, "scan"), *others], folder / "m.npz"
    )
    return material.load(folder / "m.npz")


def test_material_is_labelled_by_lung_area_and_by_file_name(pieces):
    kinds = [piece.kind for piece in pieces if piece.group == "scan"]
    assert (kinds[0], kinds[12]) == ("no_lung", "chest")
    assert [(piece.kind, piece.hounsfield) for piece in pieces[-2:]] == [("no_lung", True), ("not_ct", False)]


def test_a_seed_fixes_the_examples_and_every_kind_is_drawn(pieces):
    thumbnails, kinds = Examples(pieces, 1).batch(200)
    assert set(kinds) == set(range(len(KINDS)))
    assert np.array_equal(thumbnails, Examples(pieces, 1).batch(200)[0])


def test_trained_weights_load_into_the_gate_that_serves(pieces, tmp_path):
    network = fit.fit(Examples(pieces, 0).batch(32), steps=10, batch=8)
    fit.save(network, tmp_path / "gate.safetensors")
    Gate(tmp_path / "gate.safetensors")
    assert network.state_dict().keys() == GateNetwork().state_dict().keys()
    assert network(torch.rand(1, SIZE, SIZE))[0].isfinite().all()
