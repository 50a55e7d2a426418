"""The Evidence page, the metrics and a laboratory's file on a site with 100,000 cases.

The cases are those of the worklist's benchmark, in which nearly nine in ten have a final label.
"""

import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from fastapi.testclient import TestClient
from sqlalchemy import case, update

from app.web.app import create_app
from benchmarks.timing import print_table, seconds, side_by_side
from benchmarks.worklist import PEOPLE, fill
from drapnet.accounts import tokens, users
from drapnet.labels import LABELS
from drapnet.registry.versions import register_shipped_and_commit, serving_version
from drapnet.settings import Settings
from drapnet.store.site import Site, open_site
from drapnet.store.tables.cases import Case
from drapnet.store.tables.reading_room import Vote
from drapnet.store.tables.results import Result

LAB_ROWS = 200


def _as_answered_by_the_serving_model(site: Site) -> None:
    """A quarter of the cases are voted on blind, and there are two scanners."""
    with site.session() as db:
        register_shipped_and_commit(db, site.blobs)
        for label in LABELS:
            found = {"finding": "clear", "differential": []}
            if label != "HC":
                found = {"finding": "abnormal", "differential": [label, "other"]}
            shares = {name: 0.85 if name == label else 0.05 for name in LABELS}
            answer = {"model": serving_version(db), "probabilities": shares, "extent": {"percent": 5}}
            db.execute(update(Result).filter_by(label=label).values(found | answer))
            scanner = case((Case.lung_rank > 0.5, "Acme One"), else_="Acme Two")
            known = {"scanner": scanner, "patient_key": Case.study_key}
            db.execute(update(Case).filter_by(label=label).values(found | known))
        for last_digit in "0123":
            db.execute(update(Vote).where(Vote.case_id.endswith(last_digit)).values(saw_model=False))
        db.commit()


def measure(site: Site, cases: int) -> list[tuple[str, str]]:
    with site.session() as db:
        accounts = {name: users.add(db, name, role, None) for name, role in PEOPLE.items()}
        secrets = {name: tokens.create(db, user)[1] for name, user in accounts.items()}
        db.commit()
    fill(site, cases, 0, {name: user.id for name, user in accounts.items()})
    _as_answered_by_the_serving_model(site)
    http = TestClient(create_app(site))

    def call(name: str, path: str, body: str | None = None) -> None:
        headers = {"Authorization": f"Bearer {secrets[name]}"}
        http.request("POST" if body else "GET", path, content=body, headers=headers).raise_for_status()

    first = seconds(partial(call, "root", "/evidence?by=evidence"))
    calls = {
        "Evidence": partial(call, "root", "/evidence?by=evidence"),
        "Evidence: by scanner, for a senior": partial(call, "sue", "/evidence?by=scanner"),
        "Evidence: labels given with the model in view": partial(call, "root", "/evidence/model-in-view"),
        "Findings by scanner and month": partial(call, "root", "/evidence/drift"),
        "Metrics": partial(call, "root", "/metrics"),
    }
    took = {"Evidence: the first time": first} | side_by_side(calls, rounds=1)
    results = "accession,label\n" + "".join(f"A{5 * row},SPT\n" for row in range(LAB_ROWS))
    took[f"{LAB_ROWS} laboratory results"] = seconds(
        partial(call, "root", "/confirmations/csv?method=pcr", results)
    )
    return [(name, f"{value * 1000:.0f} ms") for name, value in took.items()]


def main(
    cases: int = 100_000,
    database_url: Annotated[str | None, typer.Option(help="An empty PostgreSQL database.")] = None,
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        site = open_site(
            Settings(data_dir=Path(folder), database_url=database_url, storage_url=None, broker_url=None)
        )
        lines = measure(site, cases)
        site.close()
    print_table(f"{cases:,} cases on {site.engine.name}", ("What", "Time"), lines)


if __name__ == "__main__":
    typer.run(main)
