"""`drapnet secrets`, which gives each compose site passwords of its own."""

import os
from pathlib import Path
from secrets import token_hex
from typing import Annotated

import typer


def secrets(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, writable=True)],
    postgres: Annotated[str, typer.Option(help="PostgreSQL's HOST:PORT.")],
    redis: Annotated[str, typer.Option(help="Redis's HOST:PORT.")],
) -> None:
    """Write passwords for PostgreSQL and Redis, and the files for DRAPNET_SECRETS_DIR. Old passwords stay."""
    postgres_password = _password(folder / "postgres_password")
    redis_password = _password(folder / "redis_password")
    _write(folder / "redis.conf", f"requirepass {redis_password}\n")
    _write(folder / "drapnet_database_url", f"postgresql://drapnet:{postgres_password}@{postgres}/drapnet")
    _write(folder / "drapnet_broker_url", f"redis://:{redis_password}@{redis}/0")


def _password(file: Path) -> str:
    if not file.exists():
        _write(file, token_hex(24))
    return file.read_text()


def _write(file: Path, text: str) -> None:
    draft = file.with_name(f".{file.name}")
    with draft.open("w") as out:
        out.write(text)
        out.flush()
        os.fsync(out.fileno())
    # Each image reads them as its own user. Docker keeps the volume from the host's other users.
    draft.chmod(0o644)
    draft.replace(file)
