"""A new site makes the shipped model its own, through the real API: `python -m benchmarks.new_site`.

Two scripted readers label 150 of the `mosmed` patients with the data's own labels. The site retrains and
promotes. The other 100 patients and the `test` split are read before and after. The weights are discarded.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from benchmarks.server import Server, serve
from benchmarks.timing import print_table
from drapnet.files.dataset import Row, load_dataset
from drapnet.labels import LABELS

DATA = Path(__file__).parents[2] / "shared" / "data" / "slices.csv"
LABELLED = 150


def read(http: httpx.Client, rows: Sequence[Row]) -> dict[str, dict[str, Any]]:
    """Each diagnosed file's case, by the row's name."""
    response = http.post(
        "/predict?wait=30", files=[("files", (row.name, row.file.read_bytes())) for row in rows]
    )
    while (body := response.raise_for_status().json())["status"] != "done":
        response = http.get(f"/uploads/{body['id']}?wait=30")
    return {case["slices"][0]["file"]: case for case in body["cases"]}


def right(http: httpx.Client, rows: Sequence[Row]) -> dict[str, bool]:
    """A refused file is a wrong answer."""
    cases = read(http, rows)
    return {row.name: row.name in cases and cases[row.name]["label"] == row.label for row in rows}


def label(server: Server, http: httpx.Client, rows: Sequence[Row], labels: Sequence[str]) -> None:
    cases = read(http, rows)
    for name in ("first", "second"):
        http.post("/admin/users", json={"name": name, "role": "junior"}).raise_for_status()
        token = http.post("/admin/tokens", json={"user": name}).raise_for_status().json()["token"]
        with server.client(token) as reader:
            for row, given in zip(rows, labels, strict=True):
                if case := cases.get(row.name):
                    reader.put(
                        f"/cases/{case['id']}/vote", json={"label": given, "slices": [0]}
                    ).raise_for_status()


def retrain(http: httpx.Client) -> tuple[str, list[str]]:
    """The candidate, and the codes of what stands against it."""
    run = http.post("/admin/retraining").raise_for_status().json()
    while run["state"] in ("queued", "running"):
        time.sleep(0.5)
        run = http.get("/admin/retraining").raise_for_status().json()
    if run["state"] != "done":
        raise RuntimeError(run["error"])
    model = http.get(f"/admin/models/{run['version']}").raise_for_status().json()
    return run["version"], [objection["code"] for objection in model["objections"]]


@contextmanager
def site_with_labels(rows: Sequence[Row], labels: Sequence[str]) -> Iterator[httpx.Client]:
    with serve() as server, server.client() as http:
        label(server, http, rows, labels)
        yield http


def sensitivity_change(
    test: Sequence[Row], before: dict[str, bool], after: dict[str, bool], label: str
) -> str:
    """In points. A fall of more than 3 points and more than one patient's share is starred."""
    own = [row for row in test if row.label == label]
    change = np.mean([after[row.name] - before[row.name] for row in own])
    allowed = max(0.03, 1 / len({row.patient for row in own}))
    return f"{100 * change:+.1f}" + ("*" if -change > allowed + 1e-9 else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--no-shuffled", action="store_true", help="Leave out the site with shuffled labels.")
    options = parser.parse_args()
    started = time.perf_counter()
    mosmed = [row for row in load_dataset(DATA, "outside") if row.source == "mosmed"]
    test = [row for row in load_dataset(DATA, "test") if row.label in LABELS]

    table, errors = [], []
    before: dict[str, bool] = {}
    for draw in range(options.draws):
        drawn = [mosmed[index] for index in np.random.default_rng(draw).permutation(len(mosmed))]
        taught, others = drawn[:LABELLED], drawn[LABELLED:]
        with site_with_labels(taught, [row.label for row in taught]) as http:
            before |= right(http, [row for row in (*others, *test) if row.name not in before])
            version, against = retrain(http)
            # A refused candidate is measured too, and the table says that it was refused.
            reason = {"reason": "To measure it."} if against else None
            http.post(f"/admin/models/{version}/promote", json=reason).raise_for_status()
            after = right(http, [*others, *test])
        errors.append([np.mean([not answers[row.name] for row in others]) for answers in (before, after)])
        changes = [sensitivity_change(test, before, after, label) for label in LABELS]
        verdict = f"refused: {', '.join(against)}" if against else "promoted"
        table.append([str(draw + 1), verdict, "{:.0%} -> {:.0%}".format(*errors[-1]), *changes])
    print_table("A new site, and sensitivity on `test`", ["Draw", "Verdict", "Error", *LABELS], table)
    old, new = np.mean(errors, axis=0)
    print(
        f"Error on the other patients: {old:.1%} -> {new:.1%}, a fall of {1 - new / old:.0%} (target: 33%)."
    )

    if not options.no_shuffled:
        with site_with_labels(
            taught, np.random.default_rng(0).permutation([row.label for row in taught])
        ) as http:
            version, against = retrain(http)
            refused = http.post(f"/admin/models/{version}/promote").status_code == httpx.codes.CONFLICT
        print("With shuffled labels:", f"refused ({', '.join(against)})." if refused else "PROMOTED.")
    print(f"All of it took {time.perf_counter() - started:.0f} s.")


if __name__ == "__main__":
    main()
