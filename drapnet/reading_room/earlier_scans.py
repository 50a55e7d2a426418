"""A patient's other studies, as far as one person may see them."""

from sqlalchemy.orm import Session

from drapnet.cases import priors
from drapnet.reading_room import permissions
from drapnet.reading_room.views import CaseView
from drapnet.settings import Settings
from drapnet.store.tables.accounts import User
from drapnet.store.tables.cases import Case


def with_priors(db: Session, user: User, case: Case, view: CaseView, settings: Settings) -> CaseView:
    """Add the other studies to a view, and the change to its summary.

    A reader who is blind to this case is blind to the others too, since those would suggest its answer.
    """
    others = priors.other_visits(db, case, permissions.where_known(user, Case))
    if not others:
        return view
    seen = permissions.for_cases(db, user, [other.case.id for other in others], settings)
    answered = set() if view.model_hidden else {case_id for case_id, may in seen.items() if may.model}
    now = priors.Visit(case, frozenset(reason.code for reason in view.review_reasons))
    history = priors.history(now, others, answered)
    summary = " ".join(filter(None, [view.summary, history.comparison])) or None
    return view.model_copy(
        update={"priors": history.priors, "comparison": history.comparison, "summary": summary}
    )
