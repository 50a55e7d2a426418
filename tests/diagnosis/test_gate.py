import cv2
import numpy as np
import pytest

from drapnet.diagnosis.finding import Refusal
from drapnet.files.reader import read
from drapnet.files.sources import source_of
from drapnet.imaging.heatmap import display, png
from drapnet.phantom.anatomy import draw
from drapnet.phantom.files import dicom_bytes

HOUNSFIELD = draw("COVID-19", seed=901, size=256).pixels
CHEST = display(HOUNSFIELD, True)


def window(low, high):
    return (np.clip((HOUNSFIELD - low) / (high - low), 0, 1) * 255).astype(np.uint8)


def written(picture, lines):
    picture = picture.copy()
    for line in range(lines):
        cv2.putText(picture, f"Series {line}: DLP 312.4", (6, 16 + 18 * line), 0, 0.45, 255)
    return picture


def coronal():
    rows = [draw(seed=902, size=96, level=level).pixels[54] for level in np.linspace(-0.1, 1.1, 40)]
    return cv2.resize(display(np.stack(rows), True), (256, 256))


def diagnose(diagnoser, content, on_slice=None):
    return diagnoser.diagnose(read([source_of("file", content)]).scans[0], on_slice)


@pytest.mark.parametrize(
    "picture",
    [
        CHEST,
        window(-1024, 1800),
        CHEST[60:196, 36:220],
        np.pad(CHEST, 90),
        written(CHEST, 2),
        CHEST[::2, ::2],
    ],
    ids=["lung window", "full range", "tight crop", "wide margin", "caption", "small"],
)
def test_a_chest_is_admitted_however_it_is_shown(diagnoser, picture):
    assert not isinstance(diagnose(diagnoser, png(picture)), Refusal)


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (lambda: png(np.full((200, 200), 40, np.uint8)), "blank"),
        (lambda: png(np.random.default_rng(0).integers(0, 256, (200, 200), np.uint8)), "not_ct"),
        (lambda: png(written(np.zeros((256, 256), np.uint8), 13)), "not_ct"),
        (lambda: png(cv2.applyColorMap(CHEST, cv2.COLORMAP_HOT)), "not_ct"),
        (lambda: png(255 - CHEST), "not_ct"),
        (lambda: png(window(-160, 240)), "soft_tissue_window"),
        (lambda: png(coronal()), "not_axial"),
        (lambda: dicom_bytes(seed=903, size=256, level=1.15), "no_lung"),
    ],
    ids=["blank", "noise", "dose screen", "false colour", "negative", "soft tissue", "coronal", "abdomen"],
)
def test_anything_else_gets_a_reason_and_no_diagnosis(diagnoser, make, code):
    outcome = diagnose(diagnoser, make())
    assert isinstance(outcome, Refusal)
    assert [(one.file, one.code) for one in outcome.skipped] == [("file", code)]


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_picture_gives_the_upright_ones_answer(diagnoser, turns):
    upright, shown = CHEST[20:236], []
    content = png(np.ascontiguousarray(np.rot90(upright, turns)))
    finding = diagnose(diagnoser, content, lambda _, one: shown.append(one.pixels))
    assert np.array_equal(shown[0], upright)
    assert finding.probabilities == diagnose(diagnoser, png(upright)).probabilities
