"""`drapnet users`."""

import sys
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

from drapnet.accounts import roles, users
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
def add(
    name: str,
    role: Annotated[Role, typer.Option(help="What the account may do.")],
    from_stdin: FromStdin = False,
) -> None:
    """Add an account. A service or integration account needs no password: give it a token."""
    person = role in roles.able_to("use_pages")
    password = _password(from_stdin) if from_stdin or person else None
    with open_site().session() as db:
        user = users.add(db, name, role, password)
        db.commit()
    print(f"Added {user.name} as {role}.")
    if password is None and person:
        print("It can't sign in until `drapnet users password NAME` sets a password.", file=sys.stderr)


@app.command("list")
def list_users() -> None:
    """List the accounts."""
    table = Table("Name", "Role", "State", "Signs on through", box=None)
    with open_site().session() as db:
        for user in users.everyone(db):
            table.add_row(user.name, user.role, "disabled" if user.disabled else "active", user.issuer)
    Console(markup=False, emoji=False).print(table)


@app.command()
def password(name: str, from_stdin: FromStdin = False) -> None:
    """Reset a password, end the account's sessions and lift its lock-out. Its tokens go on working."""
    with open_site().session() as db:
        user = users.named(db, name)
        if (chosen := _password(from_stdin)) is None:
            raise Refused("There is no terminal to ask for the password. Use --password-stdin.")
        users.set_password(db, user, chosen)
        db.commit()
    print(f"{user.name} has a new password. Its tokens go on working until you revoke them.")


@app.command()
def role(name: str, role: Role) -> None:
    """Give an account another role."""
    print(f"{_changed(name, role=role)} is now {role}.")


@app.command()
def disable(name: str) -> None:
    """Stop an account's sessions and tokens at once. Its votes stay."""
    print(f"Disabled {_changed(name, disabled=True)}.")


@app.command()
def enable(name: str) -> None:
    """Let a disabled account work again."""
    print(f"Enabled {_changed(name, disabled=False)}.")


def _changed(name: str, role: Role | None = None, disabled: bool | None = None) -> str:
    with open_site().session() as db:
        user = users.change(db, users.named(db, name), role, disabled)
        db.commit()
    return user.name
