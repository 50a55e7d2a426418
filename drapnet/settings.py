"""A site's settings, read from `DRAPNET_*` environment variables."""

import os
from pathlib import Path
from typing import Any

from pydantic import ByteSize, Field, PositiveFloat, PositiveInt, field_validator
from pydantic_settings import BaseSettings, SecretsSettingsSource, SettingsConfigDict


class Settings(BaseSettings):
    """With nothing set, everything lives in one folder and needs no other server."""

    model_config = SettingsConfigDict(env_prefix="DRAPNET_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Field(default=Path("~/.local/share/drapnet"), description="The site's private folder.")
    database_url: str | None = Field(
        default=None, description="PostgreSQL. Unset: SQLite in the data folder."
    )
    broker_url: str | None = Field(default=None, description="Redis. Unset: named pipes in the data folder.")
    storage_url: str | None = Field(
        default=None, description="A folder or s3://BUCKET/PREFIX. Unset: the data folder."
    )
    device: str = Field(default="auto", description="auto, cpu, cuda or cuda:N.")
    public_url: str | None = Field(
        default=None, description="The address that users open, for printed links."
    )

    max_queue: PositiveInt = Field(default=500, description="Waiting uploads at which new ones get 503.")
    min_free_bytes: ByteSize = Field(
        default=ByteSize(2**30), description="Free disk below which uploads get 503."
    )

    lease_seconds: PositiveFloat = Field(default=15, description="How long a silent worker keeps its job.")
    sweep_seconds: PositiveFloat = Field(default=1, description="How often a worker looks for lost jobs.")
    stall_seconds: PositiveFloat = Field(
        default=900, description="A job with no progress for this long is hung."
    )
    session_hours: PositiveFloat = Field(default=12, description="How long a sign-in lasts.")

    blind_reading: bool = Field(
        default=False, description="Hide the model's answer from a reader until they vote."
    )
    retention_days: PositiveInt | None = Field(default=None, description="Delete cases older than this.")
    dicom_quiet_seconds: float = Field(
        default=10, gt=0, le=86_400, description="A received series is complete after this long a silence."
    )

    @classmethod
    def settings_customise_sources(cls, settings_cls: type[BaseSettings], **sources: Any) -> Any:  # type: ignore[override]
        """A file in DRAPNET_SECRETS_DIR, such as `drapnet_broker_url`, stands in for an unset variable."""
        files = SecretsSettingsSource(settings_cls, secrets_dir=os.environ.get("DRAPNET_SECRETS_DIR") or None)
        return sources["init_settings"], sources["env_settings"], files

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().absolute()

    @property
    def sqlite_path(self) -> Path:
        """Where the embedded database is, unless `database_url` names another."""
        return self.data_dir / "drapnet.sqlite3"

    @property
    def run_dir(self) -> Path:
        """Pipes and locks. Nothing in it needs a backup."""
        return self.data_dir / "run"
