"""The names of a data set's splits, as people type them. A mistyped one must not drop its row unseen."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

USUAL = ("train", "val", "valid", "validation", "test", "outside")


def split_name(text: str) -> str:
    """Without capitals, full-width letters, invisible characters, or punctuation at either end."""
    visible = "".join(filter(str.isprintable, unicodedata.normalize("NFKC", text)))
    return re.sub(r"^[\W_]+|[\W_]+$", "", visible.casefold())


def mistyped(splits: Iterable[str]) -> dict[str, str]:
    """The splits that look like a slip for another one, and that other one. `test2` is no slip for `test`."""
    counts = Counter(filter(None, splits))
    ranked = sorted(counts, key=lambda name: (name not in USUAL, -counts[name]))
    meant = [name for name in ranked if name in USUAL] or ranked[:1]
    return {
        name: right for name in ranked for right in meant[::-1] if name not in meant and _is_slip(name, right)
    }


def _is_slip(name: str, right: str) -> bool:
    # Names such as fold1 and fold2, or site_a and site_b, differ on purpose.
    stem, right_stem = (re.sub(r"([\W_]*\d+|[\W_][a-z])$", "", one) for one in (name, right))
    if stem == right_stem:
        return False
    name = re.sub(r"[\W_]|(?<=...)(ing|set)$", "", name)
    return sorted(name) == sorted(right) or difflib.SequenceMatcher(None, name, right).ratio() >= 0.75
