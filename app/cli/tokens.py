"""`drapnet tokens`."""

from typing import Annotated

import typer
from rich.console import Console
from rich.table import Column, Table

from drapnet.accounts import tokens, users
from drapnet.store.site import open_site

app = typer.Typer()


@app.command()
def create(name: str, label: Annotated[str, typer.Option(help="What the token is for.")] = "") -> None:
    """Print a new token for the account NAME. It can't be shown again."""
    with open_site().session() as db:
        _, secret = tokens.create(db, users.named(db, name), label)
        db.commit()
    print(secret)


@app.command("list")
def list_tokens() -> None:
    """List the tokens, without their secrets."""
    table = Table(Column("Id", no_wrap=True), "Account", "State", "Created", "Label", box=None)
    with open_site().session() as db:
        for token, user in tokens.listing(db):
            state = "stopped" if user.disabled else "working"
            table.add_row(token.id, user.name, state, f"{token.created_at:%Y-%m-%d}", token.label)
    Console(markup=False, emoji=False).print(table)


@app.command()
def revoke(token_id: str) -> None:
    """Stop a token at once."""
    with open_site().session() as db:
        tokens.revoke(db, token_id)
        db.commit()
    print("Revoked.")
