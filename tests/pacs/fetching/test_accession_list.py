import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drapnet.errors import Refused
from drapnet.pacs.fetching.accession_list import MOST_STUDIES, has_wildcard, parse


@pytest.mark.parametrize(
    "text",
    [
        "accession,label\n007,SPT\nB2,\n",
        '\ufeffAccession Number;Note;Diagnosis\r\n" 007 ";"a;b";spt\r\n;;\r\nB2\r\n007;again;SPT\r\n',
        "Our validation set\n\nLabel\tAccessionNumber\nSPT\t007\n\tB2",
    ],
)
def test_a_list_is_read_as_spreadsheets_save_it(text):
    assert [(row.accession, row.label) for row in parse(text.encode(), "x")] == [("007", "SPT"), ("B2", None)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"SECRET1\nSECRET2\n", "no header row"),
        (b"accession\n", "lists no accession"),
        (b"accession\nSECRET*\n", "line 2: an accession is"),
        (b"accession\n1.23457E+11\n", "rounded"),
        (b"accession,label\n,CAP\n", "line 2: the accession is empty"),
        (b"accession,label\nSECRET,clear\n", "line 2: the label must be"),
        (b"accession,label\nSECRET,CAP\nSECRET,HC\n", "line 3: line 2 has the same accession"),
        ("accession\nSECRET\n".encode("utf-16"), "not UTF-8"),
        pytest.param(
            b"accession\n" + b"".join(b"%d\n" % n for n in range(MOST_STUDIES + 1)), "limit", id="long"
        ),
    ],
)
def test_a_faulty_list_is_refused_with_its_cause_and_no_accession(content, cause):
    with pytest.raises(Refused, match=cause) as refusal:
        parse(content, "list.csv")
    assert "SECRET" not in str(refusal.value)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text('A1 ,;"\n\r\t*?\\\0é', max_size=30))
def test_no_list_can_ask_for_every_study(text):
    try:
        rows = parse(f"accession\n{text}".encode(), "x")
    except Refused:
        return
    assert all(row.accession.strip() and not has_wildcard(row.accession) for row in rows)
