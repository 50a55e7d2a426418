"""A PACS matches a result on the source's bytes, whatever character set the source claims."""

import io

import pytest
from pydicom import dcmread
from pynetdicom.dsutils import encode

from drapnet.files.dicom import KEPT_AS_BYTES
from drapnet.pacs.objects import subject_of, written
from tests.dicom_results.sources import case_of, encoded
from tests.pacs.network import scan

NAME = "测试^病人"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("character_set", "raw"),
    [
        ("ISO_IR 192", "山田\u3000太郎^علی\u200cرضا".encode()),
        ("GB18030", NAME.encode("gbk")),
        (None, NAME.encode("gbk")),
        ("ISO_IR 100", NAME.encode("gbk")),
        ("ISO_IR 192", NAME.encode("gbk")),
        ("GBK", "乗^病人".encode("gbk")),  # Its second byte is a backslash.
        (["", "ISO 2022 IR 87"], b"Yamada^Tarou=" + "山田".encode("iso2022_jp")),
        ("No such set", b"M\xfcller^^ \0"),
    ],
)
def test_the_patients_text_and_character_set_are_carried_over_unchanged(site, db, character_set, raw):
    raw += b" " * (len(raw) % 2)
    [source] = scan(slices=1, size=128, **dict.fromkeys(KEPT_AS_BYTES, "X" * len(raw)))
    source.pop("SpecificCharacterSet", None)
    if character_set:
        source.SpecificCharacterSet = character_set
    content = encoded(source).replace(b"X" * len(raw), raw)
    objects = list(written(subject_of(db, case_of(site, [content]))))
    assert [one.Modality for one in objects] == ["OT", "SEG", "SR"]
    for one in objects:
        for sent in (encoded(one), encode(one, True, True)):
            result = dcmread(io.BytesIO(sent), force=True)
            assert [result.get_item(keyword).value for keyword in KEPT_AS_BYTES] == [raw] * len(KEPT_AS_BYTES)
            assert result.get("SpecificCharacterSet") == character_set
