"""The feed of changes on a site with 100,000 cases, none of which a follower has seen yet."""

import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer
from fastapi.testclient import TestClient
from sqlalchemy import insert, select

from app.web.app import create_app
from benchmarks.timing import print_table, seconds, side_by_side
from benchmarks.worklist import PEOPLE, fill
from drapnet.accounts import tokens, users
from drapnet.cases.changes import note_change
from drapnet.settings import Settings
from drapnet.store.site import Site, open_site
from drapnet.store.tables.cases import Case
from drapnet.store.tables.changes import Change


def measure(site: Site, cases: int) -> list[tuple[str, str]]:
    with site.session() as db:
        people = {name: users.add(db, name, role).id for name, role in PEOPLE.items()}
        _, token = tokens.create(db, users.add(db, "ris", "integration"))
        db.commit()
        fill(site, cases, 0, people)
        db.execute(insert(Change).from_select(["case_id", "at"], select(Case.id, Case.created_at)))
        db.commit()
    http = TestClient(create_app(site), headers={"Authorization": f"Bearer {token}"})
    cursor, seen = "", set()

    def page(limit: int = 100) -> dict[str, Any]:
        nonlocal cursor
        body = http.get("/changes", params={"after": cursor, "limit": limit}).raise_for_status().json()
        cursor = body["next"]
        seen.update(one["case_id"] for one in body["changes"])
        return body

    def catch_up() -> None:
        while page(1000)["more"]:
            pass

    def one_change() -> None:
        with site.session() as db:
            note_change(db, f"{0:032x}")
            db.commit()
        page()

    def search() -> None:
        http.post("/cases/search", json={"accession": "A5"}).raise_for_status()

    times = side_by_side({"A page of 100 from the backlog": page}, rounds=5)
    whole = seconds(catch_up)
    if len(seen) != cases:
        raise SystemExit(f"The feed gave {len(seen)} of {cases} cases.")
    rivals = {
        "A poll that finds nothing": page,
        "One change and its poll": one_change,
        "Exact search": search,
    }
    times |= side_by_side(rivals, rounds=5)
    lines = [(name, f"{took * 1000:.0f} ms") for name, took in times.items()]
    return [*lines, ("The rest of the backlog, in pages of 1,000", f"{whole:.1f} s")]


def main(
    cases: int = 100_000,
    database_url: Annotated[str | None, typer.Option(help="An empty PostgreSQL database.")] = None,
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        site = open_site(Settings(data_dir=Path(folder), database_url=database_url, storage_url=None))
        lines = measure(site, cases)
        site.close()
    print_table(f"The feed of {cases:,} cases on {site.engine.name}", ("What", "Time"), lines)


if __name__ == "__main__":
    typer.run(main)
