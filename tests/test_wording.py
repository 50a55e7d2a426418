import pytest

from drapnet import wording
from drapnet.schema import Extent, Lesion, LungExtent


@pytest.mark.parametrize(
    ("measured", "words"),
    [
        (("clear", 0.05, 2), "Clear lungs"),
        (("abnormal", 12.3, 530.2), "Abnormal: opacities in 12% of the lungs (530 mL)"),
        (("unsure", 0.02, 0.6), "Possibly abnormal: opacities in under 0.1% of the lungs (under 1 mL)"),
        (("abnormal", 4.26, None), "Abnormal: opacities in 4.3% of the lungs"),
        (("unsure", 0, None), "Possibly abnormal: no opacity outlined"),
        ((None, None), "Not measured: read by an earlier version"),
    ],
)
def test_the_headline_says_whether_and_how_much(measured, words):
    assert wording.headline(*measured) == words


@pytest.mark.parametrize(
    ("differential", "words"),
    [
        (["COVID-19", "CAP"], "Most like COVID-19; other pneumonia looks the same."),
        (["SPT", "other"], "Most like tuberculosis; other diseases look the same."),
        (["other", "SPT"], "Most like another disease, such as a tumour. Not ruled out: tuberculosis."),
        (["COVID-19"], "Most like COVID-19."),
        ([], ""),
        (None, "Likeliest label: None of the three."),
    ],
)
def test_the_impression_names_the_look_alikes(differential, words):
    assert wording.impression(differential, "HC") == words


def test_the_summary_reads_as_a_report():
    sides = {"right": LungExtent(percent=15), "left": LungExtent(percent=9)}
    extent = Extent(
        percent=12.3, opacity_ml=530, ground_glass_ml=410, consolidation_ml=120, main_zone="lower", **sides
    )
    lesion = Lesion(slice=61, x=140, y=322, side="right", zone="lower", diameter_mm=74, ml=210)
    assert wording.summary("abnormal", ["COVID-19", "CAP"], "COVID-19", extent, [lesion]) == (
        "Opacities fill 12% of the lungs (530 mL): right 15%, left 9.0%, mostly in the lower zones. "
        "Ground glass is 410 mL, and consolidation or solid tissue 120 mL. "
        "The largest lesion is 74 mm across in the right lower zone, on slice 62. "
        "Most like COVID-19; other pneumonia looks the same."
    )
