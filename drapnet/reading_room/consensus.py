"""The papers' Eq. 1: how readers' votes become a case's label."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

State = Literal["pending", "needs_senior", "final", "disputed"]
Basis = Literal["votes", "settlement", "confirmation"]


class Voice(NamedTuple):
    """A vote for a label. A pass is not a voice."""

    place: int
    """Its turn among the case's votes. A changed vote keeps its place."""
    label: str
    senior: bool


class Settled(NamedTuple):
    """A senior's decision on a disputed case."""

    place: int
    """The last place that was taken when the senior decided."""
    label: str


class Consensus(NamedTuple):
    state: State
    label: str | None = None
    basis: Basis | None = None
    places: tuple[int, ...] = ()
    """The votes that count. The others are opinions."""


def consensus(
    voices: Sequence[Voice],
    *,
    senior_left: bool = True,
    settled: Settled | None = None,
    confirmed: str | None = None,
) -> Consensus:
    """Two readers who agree settle a case; otherwise a senior's vote decides by majority.

    A settlement ends a dispute, and holds unless the votes before it are changed into a majority.
    A confirmed diagnosis outranks both.
    """
    heard = sorted(voice for voice in voices if settled is None or voice.place <= settled.place)
    by_votes = _majority(heard, senior_left)
    if confirmed is not None:
        return Consensus("final", confirmed, "confirmation", by_votes.places)
    if settled is not None and by_votes.state != "final":
        return Consensus("final", settled.label, "settlement", by_votes.places)
    return by_votes


def _majority(voices: Sequence[Voice], senior_left: bool) -> Consensus:
    pair = voices[:2]
    places = tuple(voice.place for voice in pair)
    if len(pair) < 2:
        return Consensus("pending", places=places)
    if pair[0].label == pair[1].label:
        return Consensus("final", pair[0].label, "votes", places)
    senior = next((voice for voice in voices[2:] if voice.senior), None)
    if senior is None:
        return Consensus("needs_senior" if senior_left else "disputed", places=places)
    if senior.label in (pair[0].label, pair[1].label):
        return Consensus("final", senior.label, "votes", (*places, senior.place))
    return Consensus("disputed", places=(*places, senior.place))
