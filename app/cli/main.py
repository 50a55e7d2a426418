"""The `drapnet` command. A command's module is imported only when it runs."""

import errno
import io
import sys
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

import typer

from drapnet.errors import Refused, StorageAway
from drapnet.memory import keep_freed_buffers

# name: (a function or a Typer group, its line in --help)
COMMANDS = {
    "serve": ("app.cli.serve:serve", "Run the web service with its worker."),
    "worker": ("app.cli.worker:worker", "Run a worker for a site that is served elsewhere."),
    "predict": ("app.cli.predict:predict", "Diagnose files here, with no server."),
    "train": ("app.cli.train:train", "Train a new model on labelled files."),
    "doctor": ("app.cli.doctor:doctor", "Check the site, and say what to do about each failure."),
    "migrate": ("app.cli.worker:migrate", "Bring the database up to date."),
    "evaluate": ("app.cli.evaluate:evaluate", "Score a model on your own labelled cases."),
    "paper": ("app.cli.paper:paper", "Repeat the experiments of the two papers."),
    "import": ("app.cli.importing:import_cases", "Import cases with confirmed diagnoses."),
    "retrain": ("app.cli.retrain:retrain", "Train a candidate on the final labels, and compare it."),
    "models": ("app.cli.models:app", "List, add, compare, promote and roll back models."),
    "users": ("app.cli.users:app", "Add, list and change accounts."),
    "peers": ("app.cli.peers:app", "Name the scanners and PACS that may send, and test them."),
    "pull": ("app.cli.pull:pull", "Fetch studies from a PACS by their accessions."),
    "export": ("app.cli.export:export", "Write the final labels as a data set, with pseudonyms."),
    "backup": ("app.cli.backup:backup", "Save the whole site to one file, while it runs."),
    "restore": ("app.cli.backup:restore", "Fill an empty site from a backup."),
    "secrets": ("app.cli.secrets:secrets", "Generate the passwords for Docker Compose."),
    "tokens": ("app.cli.tokens:app", "Create, list and revoke API tokens."),
}


def _print_version(asked: bool) -> None:
    if asked:
        print(version("drapnet"))
        raise typer.Exit


def _root(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Find and measure lung opacities on chest CT, and suggest their cause. For research only."""


def build(chosen: str | None = None) -> typer.Typer:
    """The command line, with only the chosen command loaded and the others merely listed."""
    # Typer's tracebacks show local variables, which hold passwords and patient details.
    app = typer.Typer(
        callback=_root, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    for name, (target, summary) in COMMANDS.items():
        module, _, attribute = target.partition(":")
        command = getattr(import_module(module), attribute) if name == chosen else lambda: None
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, help=summary, no_args_is_help=True)
        else:
            app.command(name, short_help=summary)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # An ASCII locale can't print a hospital's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    keep_freed_buffers(16)
    arguments = sys.argv[1:] if arguments is None else arguments
    chosen = next((word for word in arguments if not word.startswith("-")), None)
    try:
        build(chosen)(arguments, prog_name="drapnet")
    except (Refused, StorageAway) as refusal:
        print(refusal, file=sys.stderr)
        raise SystemExit(1) from None
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        print(
            "A disk is full. Make room where the output goes, in the data folder, and in TMPDIR.",
            file=sys.stderr,
        )
        raise SystemExit(1) from None
    except ValueError as error:
        from pydantic import ValidationError

        if not isinstance(error, ValidationError) or error.title != "Settings":
            raise
        for fault in error.errors():
            print(f"DRAPNET_{str(fault['loc'][0]).upper()} is not valid: {fault['msg']}.", file=sys.stderr)
        raise SystemExit(1) from None


if __name__ == "__main__":
    main()
