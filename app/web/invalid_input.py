"""What is wrong with a request's fields, in sentences that a page can show as they are."""

from collections.abc import Mapping, Sequence
from typing import Any

MOST_FAULTS = 5

_SENTENCES = {
    "missing": "The {name} is missing.",
    "extra_forbidden": "There is no field named {name}. Check its spelling.",
    "string_too_long": "The {name} is too long. Shorten it to {max_length:,} characters or fewer.",
    "string_too_short": "The {name} is too short. Its length must be at least {min_length:,}.",
    "string_pattern_mismatch": "The {name} is empty, or holds a character that is not allowed.",
    "too_long": "The list of {name} is too long. It may hold at most {max_length:,}.",
    "too_short": "The list of {name} is too short. It must hold at least {min_length:,}.",
    "literal_error": "The {name} must be {expected}.",
    "greater_than_equal": "The {name} must be at least {ge}.",
    "less_than_equal": "The {name} must be at most {le}.",
    "int_parsing": "The {name} must be a whole number.",
    "json_invalid": "The request's body is not valid JSON.",
}


def in_words(faults: Sequence[Mapping[str, Any]]) -> str:
    """`faults` are pydantic's. Their input is never repeated, since it may be a password."""
    sentences = dict.fromkeys(_sentence(fault) for fault in faults[:MOST_FAULTS])
    return " ".join(sentences).encode(errors="replace").decode()


def _sentence(fault: Mapping[str, Any]) -> str:
    place, *path = fault["loc"]
    # A member of a union adds its type to the path, in brackets.
    fields = [part for part in path if isinstance(part, str) and "[" not in part]
    name = fields[-1] if fields else f"request's {place}"
    if sentence := _SENTENCES.get(fault["type"]):
        return sentence.format(name=name, **fault.get("ctx", {}))
    cause = fault["msg"].removeprefix("Value error, ").rstrip(".")
    return f"The {name} is not valid: {cause[:1].lower()}{cause[1:]}."
