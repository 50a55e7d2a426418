"""`drapnet models`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from app.cli.retrain import follow
from app.cli.waiting import ready_site
from drapnet import audit
from drapnet.registry import catalogue, promotion, runs, versions

app = typer.Typer()

Version = Annotated[str, typer.Argument(metavar="VERSION")]


@app.command("list")
def list_models(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """Show every version, newest first."""
    with ready_site().session() as db:
        models = catalogue.summaries(db)
    if as_json:
        return print(json.dumps([model.model_dump(mode="json") for model in models], indent=2))
    width = max(len(model.version) for model in models)
    for model in models:
        source = f"{model.origin} from {model.parent}" if model.parent else model.origin
        print(f"{model.version:{width}}  {model.state:9}  {model.created_at:%Y-%m-%d %H:%M} UTC  {source}")


@app.command()
def add(folder: Annotated[Path, typer.Argument(metavar="DIR", help="What `drapnet train` wrote.")]) -> None:
    """Enter a bundle as a candidate."""
    from drapnet.model.bundle import Bundle

    Bundle.load(folder)  # Refuses a damaged one before the site is touched.
    site = ready_site()
    with site.session() as db:
        version = versions.enter(db, site.blobs, folder, "added").version
        audit.record(db, None, "model_add", version=version)
        db.commit()
    print(f"{version} is in the registry. Judge it with: drapnet models compare {version}")


@app.command()
def compare(version: Version) -> None:
    """Compare a version with the serving one on the site's holdout, and wait for that."""
    site = ready_site()
    with site.session() as db:
        run = runs.start_comparison_and_commit(db, None, version)
    follow(site, run)


@app.command()
def promote(
    version: Version,
    reason: Annotated[
        str | None, typer.Option(help="Promote it although a check failed, for this reason.")
    ] = None,
) -> None:
    """Make a version serve, on every worker and with no restart."""
    with ready_site().session() as db:
        promotion.promote_and_commit(db, version, None, reason)
    print(f"{version} is serving.")


@app.command()
def rollback() -> None:
    """Return to the model that served before the last promotion."""
    with ready_site().session() as db:
        print(f"{promotion.roll_back_and_commit(db, None)} is serving.")
