"""Model versions, the log of which one served, their comparisons, and the site's split."""

from datetime import datetime
from typing import Any, Literal

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from drapnet.store.tables.base import Base, SafeText, new_id, now

Origin = Literal["shipped", "added", "retrained"]
Action = Literal["install", "upgrade", "promote", "override", "rollback"]
Side = Literal["training", "holdout"]


class ModelVersion(Base):
    """A bundle in the blob store. Neither its weights nor this row ever change."""

    __tablename__ = "model_versions"

    version: Mapped[str] = mapped_column(primary_key=True)
    origin: Mapped[Origin] = mapped_column(SafeText)
    parent: Mapped[str | None]
    digest: Mapped[str]
    data: Mapped[dict[str, Any]]
    recipe: Mapped[dict[str, Any]]
    scores: Mapped[dict[str, Any]]
    created_at: Mapped[datetime] = mapped_column(default=now)


class ModelChange(Base):
    """The last change names the serving version. Of two admins who act at once, one gets the number."""

    __tablename__ = "model_changes"

    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    version: Mapped[str] = mapped_column(ForeignKey("model_versions.version"))
    action: Mapped[Action] = mapped_column(SafeText)
    back: Mapped[int | None] = mapped_column(doc="The change that a rollback from here returns to.")
    reason: Mapped[str | None]
    user_id: Mapped[str | None] = mapped_column(ForeignKey("users.id"))
    created_at: Mapped[datetime] = mapped_column(default=now)


class ModelComparison(Base):
    __tablename__ = "model_comparisons"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    candidate: Mapped[str] = mapped_column(ForeignKey("model_versions.version"), index=True)
    report: Mapped[dict[str, Any]] = mapped_column(doc="A `comparison.Comparison`, without its differences.")
    created_at: Mapped[datetime] = mapped_column(default=now)


class ComparedCase(Base):
    """A case on which the two models of a comparison differ."""

    __tablename__ = "compared_cases"

    comparison_id: Mapped[str] = mapped_column(ForeignKey("model_comparisons.id"), primary_key=True)
    case_id: Mapped[str] = mapped_column(
        ForeignKey("cases.id", ondelete="CASCADE"), primary_key=True, index=True
    )
    answers: Mapped[dict[str, Any]] = mapped_column(doc="A `comparison.Answers`.")


class SplitMark(Base):
    """The side of a patient or an image. It outlives the case, which may be sent again."""

    __tablename__ = "split_marks"

    mark: Mapped[str] = mapped_column(primary_key=True, doc="A digest that is keyed with the site's secret.")
    side: Mapped[Side] = mapped_column(SafeText)


class IdIssuer(Base):
    """A hospital that issued IDs to patients in the split. An ID that comes with no issuer may be its."""

    __tablename__ = "id_issuers"

    name: Mapped[str] = mapped_column(primary_key=True)


class SiteSecret(Base):
    __tablename__ = "site_secrets"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]
