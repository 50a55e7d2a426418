"""`drapnet users`."""

import sys
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

from drapnet.accounts import users
from drapnet.errors import Refused
from drapnet.store.site import open_site
from drapnet.store.tables.accounts import Role

app = typer.Typer()

FromStdin = Annotated[bool, typer.Option("--password-stdin", help="Read the password from standard input.")]


def _password(from_stdin: bool) -> str | None:
    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    if sys.stdin.isatty():
        return typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    return None


@app.command()
def add(name: str, role: Annotated[Role, typer.Option()], from_stdin: FromStdin = False) -> None:
    """Add an account. A service account needs no password: give it a token."""
    password = _password(from_stdin) if from_stdin or role != "service" else None
    with open_site().session() as db:
        user = users.add(db, name, role, password)
    print(f"Added {user.name} as {role}.")
    if password is None and role != "service":
        print("It can't sign in until `drapnet users password NAME` sets a password.", file=sys.stderr)


@app.command("list")
def list_users() -> None:
    """List the accounts."""
    table = Table("Name", "Role", "State", box=None)
    with open_site().session() as db:
        for user in users.everyone(db):
            table.add_row(user.name, user.role, "disabled" if user.disabled else "active")
    Console(markup=False, emoji=False).print(table)


@app.command()
def password(name: str, from_stdin: FromStdin = False) -> None:
    """Reset a password, and end the account's sessions."""
    with open_site().session() as db:
        user = users.named(db, name)
        if (chosen := _password(from_stdin)) is None:
            raise Refused("There is no terminal to ask for the password. Use --password-stdin.")
        users.set_password(db, user, chosen)
    print(f"{user.name} has a new password.")


@app.command()
def role(name: str, role: Role) -> None:
    """Give an account another role."""
    with open_site().session() as db:
        print(f"{users.change(db, users.named(db, name), role=role).name} is now {role}.")


@app.command()
def disable(name: str) -> None:
    """Stop an account's sessions and tokens at once. Its votes stay."""
    with open_site().session() as db:
        print(f"Disabled {users.change(db, users.named(db, name), disabled=True).name}.")


@app.command()
def enable(name: str) -> None:
    """Let a disabled account work again."""
    with open_site().session() as db:
        print(f"Enabled {users.change(db, users.named(db, name), disabled=False).name}.")
