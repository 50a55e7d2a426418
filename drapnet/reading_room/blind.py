"""What a blind reader may see of a case before voting. A field that is not listed here is hidden."""

from types import NoneType
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

View = TypeVar("View", bound=BaseModel)

SHOWN = frozenset(
    (
        # Which case it is
        "id",
        "upload_id",
        "result_id",
        "model",
        "created_at",
        "synthetic",
        "notice",
        # What the scanner and the sender said
        "patient_id",
        "patient_name",
        "age",
        "sex",
        "accession",
        "study_uid",
        "study_date",
        "day",
        "file_name",
        "reference",
        "series_uid",
        "series_description",
        "other_series",
        "slice_count",
        "slice_thickness",
        "oriented",
        "tilted",
        # Where the lungs are, so that two scans can scroll together
        "lung_span",
        # A slice and its pixels
        "slices",
        "file",
        "frame",
        "sop_uid",
        "rows",
        "columns",
        "units",
        "position",
        "spacing",
        "image_url",
        "pixels_url",
        # The reader's own part
        "my_vote",
        "updated",
    )
)
"""Names of fields, at any depth. None of them may depend on what the model answered."""

SAID_BY_PEOPLE = frozenset(("consensus", "reading"))
"""These are kept whole. `Permissions.label` and `Permissions.others` decide what they hold."""


def without_model(view: View) -> View:
    """A copy of a case, a worklist row or any part of one, in which each unlisted field is empty."""
    changes: dict[str, Any] = {}
    for name, field in type(view).model_fields.items():
        if name == "model_hidden":
            changes[name] = True
        elif name in SHOWN:
            changes[name] = _within(getattr(view, name))
        elif name not in SAID_BY_PEOPLE:
            changes[name] = _empty(field)
    return view.model_copy(update=changes)


def _within(value: Any) -> Any:
    if isinstance(value, list):
        return [_within(one) for one in value]
    return without_model(value) if isinstance(value, BaseModel) else value


def _empty(field: FieldInfo) -> Any:
    """It comes from the type alone: a null in one case and an empty list in another would tell them apart."""
    if not field.is_required():
        return field.get_default(call_default_factory=True)
    kind: Any = field.annotation
    return None if NoneType in get_args(kind) else (get_origin(kind) or kind)()
