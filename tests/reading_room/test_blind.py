"""Blind reading shows a list of fields. Whatever the answer gains later stays hidden."""

import pytest
from pydantic import BaseModel, create_model

from drapnet.reading_room import blind
from drapnet.reading_room.views import CaseView
from drapnet.reading_room.worklist import WorklistRow
from drapnet.schema import CaseAnswer, SliceAnswer
from tests.readers import vote

NOT_AN_OPINION = {
    CaseAnswer: {"id", "study_uid", "series_uid", "model", "slices"},
    SliceAnswer: {"file", "frame", "sop_uid", "image_url"},
}
OPINIONS = {name for shape, plain in NOT_AN_OPINION.items() for name in shape.model_fields.keys() - plain}


def opinions_in(body):
    """The answer's fields that hold something, at any depth."""
    if isinstance(body, list):
        return {name for one in body for name in opinions_in(one)}
    if not isinstance(body, dict):
        return set()
    filled = {name for name, value in body.items() if name in OPINIONS and value not in (None, [], {})}
    return filled - {"key" if body.get("key") is False else ""} | opinions_in(list(body.values()))


def test_no_field_of_the_answer_is_listed_as_shown():
    assert not OPINIONS & (blind.SHOWN | blind.SAID_BY_PEOPLE)


@pytest.mark.parametrize("role", ["junior", "lead"])
def test_no_field_of_the_answer_shows_before_the_vote(client, make_case, settings, role):
    settings.blind_reading = True
    reader = client(role)
    case = make_case("SPT", owner=reader.user, keys=[1], needs_review=True)
    urls = [f"/cases/{case.id}", "/cases", "/uploads", f"/uploads/{case.upload_id}"]
    assert [opinions_in(reader.get(url).json()) for url in urls] == [set()] * 4
    vote(reader, case, "HC")
    after = [opinions_in(reader.get(url).json()) for url in urls]
    assert all(after)
    assert {"finding", "extent", "summary", "differential", "mask_url", "opacity_percent"} <= after[0]


@pytest.mark.parametrize("shape", [CaseView, WorklistRow])
def test_a_field_that_is_added_later_is_hidden(shape):
    class Part(BaseModel):
        id: str
        severity: float

    later = create_model("Later", __base__=shape, stage=(int | None, ...), signs=(list[str], ...))
    fields = dict.fromkeys(later.model_fields) | {"id": "7", "stage": 3, "signs": ["halo"]}
    view = later.model_construct(**fields | {"other_series": [Part(id="8", severity=0.9)]})
    hidden = blind.without_model(view)
    assert (hidden.id, hidden.stage, hidden.signs, hidden.model_hidden) == ("7", None, [], True)
    assert hidden.other_series == [Part(id="8", severity=0)]
