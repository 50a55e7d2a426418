"""`python -m docs.generate` rewrites the tables of settings and commands from the code."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ByteSize
from typer.core import TyperGroup
from typer.main import get_group

from app.cli.main import COMMANDS, build
from drapnet.settings import Settings

REFERENCE = Path(__file__).with_name("reference")
TABLE = re.compile(r"(^\|.*\n)+", re.MULTILINE)


@cache
def commands() -> dict[str, Any]:
    """Each command that can be run, by its words after `drapnet`."""
    found = {}
    for name in sorted(COMMANDS):
        command = get_group(build(name)).commands[name]
        if isinstance(command, TyperGroup):
            found |= {f"{name} {action}": one for action, one in command.commands.items()}
        else:
            found[name] = command
    return found


def _command_rows() -> Iterator[tuple[str, str]]:
    for name, command in commands().items():
        summary = (command.short_help or command.help).split(". ")[0].rstrip(".")
        yield f"`{' '.join([name, *map(_usage, command.params)])}`", f"{summary}."


def _usage(parameter: Any) -> str:
    value = parameter.metavar or parameter.name.upper()
    if parameter.param_type_name == "argument":
        return value
    option = (parameter.secondary_opts or parameter.opts)[0]
    return f"{option} {value}" if parameter.required else f"[{option}]"


def _setting_rows() -> Iterator[tuple[str, str]]:
    for name, field in Settings.model_fields.items():
        yield f"`DRAPNET_{name.upper()}{_default(field.default)}`", field.description or ""


def _default(value: object) -> str:
    if value in (None, {}):
        return ""
    if isinstance(value, ByteSize):
        return f"={value.human_readable().replace('.0', '')}"
    return f"={str(value).lower() if isinstance(value, bool) else value}"


def _table(heading: tuple[str, str], rows: Iterable[tuple[str, str]]) -> str:
    lines = [f"| {left} | {right} |\n" for left, right in [heading, *rows]]
    return "".join([lines[0], "|---|---|\n", *lines[1:]])


def pages() -> dict[Path, str]:
    """The text that each page should have. Only its first table is generated."""
    tables = {
        REFERENCE / "settings.md": _table(("Variable and default", "Meaning"), _setting_rows()),
        REFERENCE / "commands.md": _table(("`drapnet` …", "Purpose"), _command_rows()),
    }
    return {page: _with_table(page.read_text("utf-8"), table) for page, table in tables.items()}


def _with_table(text: str, table: str) -> str:
    return TABLE.sub(lambda _: table, text, count=1)


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
