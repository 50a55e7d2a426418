"""`drapnet peers`."""

from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

from drapnet.errors import Refused
from drapnet.pacs import calling, peers
from drapnet.store.site import open_site

app = typer.Typer()


@app.command()
def add(
    ae_title: str,
    host: Annotated[str, typer.Option(help="The address that it calls from, or a name for it.")],
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Where it takes results and queries.")
    ] = None,
    automatic: Annotated[
        bool,
        typer.Option("--automatic", help="Send it each received scan's result, unless the scan is in doubt."),
    ] = False,
    tls: Annotated[
        bool, typer.Option("--tls", help="Call it over TLS. Its certificate must name its host.")
    ] = False,
) -> None:
    """Let a scanner or a PACS send to us. This replaces a peer with the same AE title."""
    with open_site().session() as db:
        verb = "Replaced" if peers.find(db, ae_title) else "Added"
        entry = peers.PeerEntry(ae_title=ae_title, host=host, port=port, automatic=automatic, tls=tls)
        peer = peers.save(db, entry)
        db.commit()
    print(f"{verb} {peer.ae_title} at {peer.host}.")


@app.command("list")
def list_peers() -> None:
    """List the peers."""
    table = Table("AE title", "Host", "Port", "Gets results", "TLS", box=None)
    with open_site().session() as db:
        for peer in peers.listing(db):
            results = "automatically" if peer.automatic else "from a reader" if peer.port else "never"
            table.add_row(peer.ae_title, peer.host, str(peer.port or ""), results, "yes" if peer.tls else "")
    Console(markup=False, emoji=False).print(table)


@app.command()
def remove(ae_title: str) -> None:
    """Stop taking scans from a peer, and sending results to it."""
    with open_site().session() as db:
        peers.remove(db, peers.named(db, ae_title))
        db.commit()
    print("Removed.")


@app.command()
def echo(ae_title: str) -> None:
    """Test with a C-ECHO that a peer answers."""
    site = open_site()
    with site.session() as db:
        peer = peers.named(db, ae_title)
    outcome = calling.echo(peer, site.settings)
    if not outcome.answered:
        raise Refused(outcome.detail)
    print(outcome.detail)
