"""What each role may do. Routes, pages and queries ask here, and never compare a role's name."""

from typing import Literal

from drapnet.errors import Forbidden
from drapnet.store.tables.accounts import ROLES, Role, User

Ability = Literal[
    "use_pages",
    "see_every_case",
    "see_every_vote",
    "give_feedback",
    "rerun",
    "vote",
    "send_to_pacs",
    "settle",
    "confirm",
    "load_results",
    "see_evidence",
    "follow_changes",
    "monitor",
    "administer",
]

_STAFF: frozenset[Ability] = frozenset(("use_pages", "see_every_case", "give_feedback", "rerun"))
_EVIDENCE: frozenset[Ability] = frozenset(("load_results", "see_evidence"))
_JUNIOR: frozenset[Ability] = _STAFF | {"vote", "send_to_pacs"}
_SENIOR: frozenset[Ability] = _JUNIOR | _EVIDENCE | {"settle", "confirm"}

# No role both votes and sees every vote, or its own vote would not be independent.
ABILITIES: dict[Role, frozenset[Ability]] = {
    "junior": _JUNIOR,
    "senior": _SENIOR,
    "lead": _SENIOR | {"monitor", "administer"},
    "admin": _STAFF | _EVIDENCE | {"see_every_vote", "follow_changes", "monitor", "administer"},
    "integration": frozenset(("see_every_case", "confirm", "load_results", "follow_changes")),
    "service": frozenset(("monitor",)),
}

DESCRIPTIONS: dict[Role, str] = {
    "junior": "Reads cases and votes.",
    "senior": "Votes, settles disputes and records confirmed diagnoses.",
    "lead": "A senior who also administers. Sees others' votes only after voting.",
    "admin": "Administers and sees every vote, but does not vote.",
    "integration": "A RIS: reads every answer and final label, and sends uploads and confirmations.",
    "service": "A program: sends uploads and reads only their results.",
}


def may(user: User, ability: Ability) -> bool:
    return ability in ABILITIES[user.role]


def able_to(ability: Ability) -> tuple[Role, ...]:
    """The roles with this ability, for a query."""
    return tuple(role for role in ROLES if ability in ABILITIES[role])


def require(user: User, ability: Ability) -> None:
    if not may(user, ability):
        *others, last = able_to(ability)
        named = f"{', '.join(others)} and {last}" if others else last
        raise Forbidden(f"This is for {named} accounts, and yours is {user.role}.")
