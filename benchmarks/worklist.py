"""The worklist, the dashboard and the export on a site with 100,000 cases.

The site is filled straight through its tables, with rows as wide as a 300-slice scan's. Requests go
through the whole application in this process, with sign-in.
"""

import random
import tempfile
from collections import defaultdict
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from fastapi.testclient import TestClient
from sqlalchemy import text

from app.web.app import create_app
from benchmarks.timing import print_table, seconds, side_by_side
from drapnet.accounts import tokens, users
from drapnet.cases.pixels import pack
from drapnet.cases.ranking import rank_columns
from drapnet.labelled.export import export_and_commit
from drapnet.labels import CAUSES, LABELS
from drapnet.phantom.anatomy import draw
from drapnet.reading_room.worklist import FILTERS
from drapnet.schema import Finding
from drapnet.settings import Settings
from drapnet.store.site import Site, open_site
from drapnet.store.tables.accounts import Role
from drapnet.store.tables.base import now
from drapnet.store.tables.metadata import metadata

PEOPLE: dict[str, Role] = {"ann": "junior", "bob": "junior", "sue": "senior", "root": "admin"}
SCAN = {"details": {}, "geometry": {"positions": [-1.25 * index for index in range(300)]}}
Rows = dict[str, list[dict[str, Any]]]


def fill(site: Site, count: int, with_pixels: int, people: dict[str, str]) -> None:
    """Nine cases in ten are read, and one in five is a second series of its study."""
    dice = random.Random(0)
    packed = pack(draw("CAP").pixels)
    site.blobs.write("cases/shared", packed)
    for start in range(0, count, 5000):
        rows: Rows = defaultdict(list)
        for number in range(start, min(start + 5000, count)):
            case = _add_case(rows, number, count, dice)
            if number < 0.9 * count:
                _add_votes(rows, case, people, dice)
            if number < with_pixels:
                where = {"blob": "cases/shared", "start": 0, "size": len(packed), "rows": 512, "columns": 512}
                same = dict.fromkeys(("id", "case_id", "hash", "file"), case["id"])
                rows["slices"].append(where | same | {"index": 0, "units": "hounsfield"})
        with site.engine.begin() as connection:
            for table, its_rows in rows.items():
                connection.execute(metadata.tables[table].insert(), its_rows)
    if site.engine.name == "postgresql":
        with site.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.execute(text("VACUUM ANALYZE"))


def _add_case(rows: Rows, number: int, count: int, dice: random.Random) -> dict[str, Any]:
    key, study, label = f"{number:032x}", number - (number % 5 == 4), dice.choice(LABELS)
    shared = {"id": key, "created_at": now() - timedelta(minutes=10 * (count - number))}
    answer = {"label": label, "needs_review": dice.random() < 0.2}
    case = shared | answer | {"upload_id": key, "result_id": key, "state": "pending", "scan": SCAN}
    case |= {"patient_name": f"Patient{study}^Test", "patient_id": f"P{study}", "accession": f"A{study}"}
    case |= {"study_key": f"{random.Random(study).getrandbits(128):032x}", "lung_rank": dice.random()}
    ill = label != "HC"
    finding: Finding = "abnormal" if ill else "unsure" if answer["needs_review"] else "clear"
    differential = dice.sample(CAUSES, 2) if finding != "clear" else []
    percent = round(dice.expovariate(0.1) % 100, 1) if ill else 0
    case |= {"finding": finding, "differential": differential, "opacity_percent": percent, "slice_count": 300}
    case |= rank_columns(finding, label, bool(answer["needs_review"]), differential, percent)
    result = {"case_id": key, "model": "none", "majority_vote": label, "key_slices": [key]}
    rows["uploads"].append(shared | {"status": "done"})
    rows["cases"].append(case)
    rows["results"].append(
        shared | answer | result | {"probabilities": {}, "members": [], "review_reasons": []}
    )
    return case


def _add_votes(rows: Rows, case: dict[str, Any], people: dict[str, str], dice: random.Random) -> None:
    key, at = case["id"], case["created_at"] + timedelta(hours=dice.random())
    truth = case["label"] if dice.random() < 0.9 else "other"
    labels = (truth, truth if dice.random() < 0.98 else "HC")
    judged = {"case_id": key, "result_id": key, "at": at}
    plain = judged | {
        "standing": True,
        "senior": False,
        "saw_model": True,
        "saw_others": False,
        "slices": [key],
    }
    for place, (name, label) in enumerate(zip(("ann", "bob"), labels, strict=True), 1):
        rows["votes"].append(plain | {"reader_id": people[name], "label": label, "place": place})
    case["state"] = "final" if labels[0] == labels[1] else "needs_senior"
    if case["state"] == "final":
        rows["verdicts"].append(judged | {"label": truth, "basis": "votes", "model_label": case["label"]})


def measure(site: Site, cases: int, exported: int) -> list[tuple[str, str]]:
    with site.session() as db:
        accounts = {name: users.add(db, name, role, None) for name, role in PEOPLE.items()}
        secrets = {name: tokens.create(db, user)[1] for name, user in accounts.items()}
        db.commit()
    fill(site, cases, exported, {name: user.id for name, user in accounts.items()})
    http = TestClient(create_app(site))

    def call(name: str, path: str, body: dict[str, str] | None = None, blind: bool = False) -> None:
        site.settings.blind_reading = blind
        headers = {"Authorization": f"Bearer {secrets[name]}"}
        http.request("POST" if body else "GET", path, json=body, headers=headers).raise_for_status()

    calls = {f"Worklist: {name}": partial(call, "ann", f"/cases?filter={name}") for name in FILTERS} | {
        "Worklist: to_read, a senior": partial(call, "sue", "/cases?filter=to_read"),
        "Worklist: to_read, blind": partial(call, "ann", "/cases?filter=to_read", blind=True),
        "Worklist: the middle page": partial(call, "ann", f"/cases?offset={int(cases * 0.4)}"),
        "Worklist: abnormal": partial(call, "ann", "/cases?finding=abnormal"),
        "Worklist: clear": partial(call, "ann", "/cases?finding=clear"),
        "Worklist: tuberculosis": partial(call, "ann", "/cases?disease=SPT"),
        "Worklist: the last 30 days": partial(
            call, "ann", f"/cases?date_from={now().date() - timedelta(30)}"
        ),
        "Search: an exact accession": partial(call, "ann", "/cases/search", {"accession": f"A{cases // 2}"}),
        "Search: a short id": partial(call, "ann", "/cases/search", {"text": f"{cases // 2:08x}"}),
        "Search: a date": partial(call, "ann", "/cases/search", {"text": f"{now():%d %b %Y}"}),
        "Search: one patient": partial(call, "ann", "/cases/search", {"text": f"patient{cases // 2}"}),
        "Search: everyone matches": partial(call, "ann", "/cases/search", {"text": "test"}),
        "Next unread case": partial(call, "ann", f"/cases/next?after={cases - 2:032x}"),
        "Dashboard: 30 days": partial(call, "root", "/admin/statistics?days=30"),
        "Dashboard: all": partial(call, "root", "/admin/statistics"),
    }
    lines = [(name, f"{took * 1000:.0f} ms") for name, took in side_by_side(calls, rounds=3).items()]
    if exported:
        with site.session() as db:
            folder = site.settings.data_dir / "export"
            took = seconds(lambda: export_and_commit(db, folder))
        lines.append(
            (f"Export: every label, {len(list(folder.rglob('*.png')))} slices of 512 px", f"{took:.1f} s")
        )
    return lines


def main(
    cases: int = 100_000,
    exported: Annotated[int, typer.Option(help="How many cases have a slice to export.")] = 300,
    database_url: Annotated[str | None, typer.Option(help="An empty PostgreSQL database.")] = None,
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(
            data_dir=Path(folder), database_url=database_url, storage_url=None, broker_url=None
        )
        site = open_site(settings)
        lines = measure(site, cases, exported)
        site.close()
    print_table(f"{cases:,} cases on {site.engine.name}", ("What", "Time"), lines)


if __name__ == "__main__":
    typer.run(main)
