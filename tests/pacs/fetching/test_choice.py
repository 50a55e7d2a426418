import pytest
from pydicom import Dataset

from drapnet.pacs.fetching.choice import may_be_axial_chest_ct


@pytest.mark.parametrize(
    ("told", "wanted"),
    [
        ({}, True),
        ({"Modality": "SR"}, False),
        ({"ImageType": ["DERIVED", "SECONDARY", "MIP"]}, False),
        ({"ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}, False),
        ({"ImageOrientationPatient": [1, 0, 0, 0, 0.96, -0.28]}, True),
        ({"SeriesDescription": "Abdomen 3 mm", "StudyDescription": "CT chest abdomen pelvis"}, False),
        ({"SeriesDescription": "Lung 1 mm", "BodyPartExamined": "ABDOMEN"}, True),
        ({"BodyPartExamined": "ABDOMEN", "StudyDescription": "CT chest abdomen pelvis"}, True),
        ({"BodyPartExamined": "HEAD", "StudyDescription": "CT head and chest"}, False),
        ({"BodyPartExamined": "KNEE"}, False),
        ({"SeriesDescription": "5 mm", "StudyDescription": "CT brain"}, False),
    ],
)
def test_only_what_the_pacs_tells_rules_a_series_out(told, wanted):
    tags = Dataset()
    tags.update(told)
    assert may_be_axial_chest_ct(tags) == wanted
