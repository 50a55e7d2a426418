"""A site's settings, read from `DRAPNET_*` environment variables."""

import json
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ByteSize, Field, PositiveFloat, PositiveInt, SecretStr, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SecretsSettingsSource, SettingsConfigDict


class Settings(BaseSettings):
    """With nothing set, everything lives in one folder and needs no other server."""

    model_config = SettingsConfigDict(env_prefix="DRAPNET_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Field(
        default=Path("~/.local/share/drapnet"), description="The site's private folder, on a local disk."
    )
    database_url: str | None = Field(
        default=None, description="`postgresql://USER:PASSWORD@HOST/NAME`. Unset: SQLite."
    )
    broker_url: str | None = Field(
        default=None, description="`redis://:PASSWORD@HOST/0`. Unset: named pipes."
    )
    storage_url: str | None = Field(
        default=None, description="A folder or `s3://BUCKET/PREFIX`. Unset: the data folder."
    )
    device: str = Field(default="auto", description="`cpu`, `cuda` or `cuda:N`. `auto` prefers a GPU.")
    public_url: str | None = Field(
        default=None, description="The address that users open, for links and sign-on."
    )

    max_queue: PositiveInt = Field(default=500, description="With this many waiting, new uploads get 503.")
    min_free_bytes: ByteSize = Field(
        default=ByteSize(2**30), description="With less free disk, uploads get 503."
    )

    lease_seconds: PositiveFloat = Field(default=15, description="How long a silent worker keeps its job.")
    sweep_seconds: PositiveFloat = Field(default=1, description="How often a worker looks for lost jobs.")
    retry_seconds: float = Field(
        default=1,
        ge=0,
        le=3600,
        description="The pause before retrying a job. It doubles each time.",
    )
    leftover_seconds: PositiveFloat = Field(
        default=3600, description="The age at which an unused stored file is deleted."
    )
    silence_seconds: PositiveFloat = Field(
        default=30, description="An HTTP request that stalls this long is dropped."
    )
    stall_seconds: PositiveFloat = Field(
        default=900, description="A job with no progress this long counts as hung."
    )
    session_hours: PositiveFloat = Field(default=12, description="How long a sign-in lasts.")

    oidc_issuer: str | None = Field(
        default=None, description="The OpenID Connect provider's issuer URL. Unset: passwords only."
    )
    oidc_client_id: str = Field(default="drapnet", description="DRAPNet's client id at that provider.")
    oidc_client_secret: SecretStr | None = Field(
        default=None, description="Its secret. Unset: a public client."
    )
    oidc_scopes: str = Field(default="profile", description="Scopes to ask for, besides `openid`.")
    oidc_roles_claim: str = Field(
        default="roles", description="The claim that lists groups. Use dots for nesting."
    )
    oidc_roles: Annotated[dict[str, Literal["junior", "senior", "lead", "admin"]], NoDecode] = Field(
        default={}, description="JSON that maps that claim's values to roles. Anyone else is refused."
    )

    blind_reading: bool = Field(
        default=False, description="Hide the model's answer from a reader until they vote."
    )
    earned_name_ppv: float = Field(
        default=0.9, gt=0, lt=1, description="The lower bound of PPV that a disease's name must reach."
    )
    retention_days: PositiveInt | None = Field(
        default=None, description="Delete older cases. Unset: keep them."
    )
    dicom_quiet_seconds: float = Field(
        default=10, gt=0, le=86_400, description="A series is read after this long with no new image."
    )
    dicom_silence_seconds: float = Field(
        default=30,
        gt=0,
        le=80,
        description="A silent DICOM link closes after this, or ten times this between messages.",
    )
    dicom_tls_cert: Path | None = Field(
        default=None, description="The site's certificate (PEM). The listener then takes only TLS."
    )
    dicom_tls_key: Path | None = Field(default=None, description="Its private key (PEM, no passphrase).")
    dicom_tls_ca: Path | None = Field(
        default=None, description="The issuers of the peers' certificates (PEM). Unset: the system's."
    )
    dicom_tls_require_client_cert: bool = Field(
        default=False, description="Callers must show a certificate from those issuers."
    )
    dicom_priors_from: str | None = Field(
        default=None, description="The AE title of the peer to fetch earlier scans from."
    )
    dicom_priors_count: int = Field(default=2, ge=1, le=20, description="How many earlier studies to fetch.")

    @classmethod
    def settings_customise_sources(cls, settings_cls: type[BaseSettings], **sources: Any) -> Any:  # type: ignore[override]
        """A file in DRAPNET_SECRETS_DIR, such as `drapnet_broker_url`, stands in for an unset variable."""
        files = SecretsSettingsSource(settings_cls, secrets_dir=os.environ.get("DRAPNET_SECRETS_DIR") or None)
        return sources["init_settings"], sources["env_settings"], files

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().absolute()

    @field_validator("oidc_issuer")
    @classmethod
    def _encrypted(cls, url: str | None) -> str | None:
        if url and not re.match(r"https://.|http://(localhost|127\.0\.0\.1|\[::1])(:\d+)?(/|$)", url):
            raise ValueError("it must start with https://")
        return url

    @field_validator("oidc_roles", mode="before")
    @classmethod
    def _from_json(cls, roles: object, given: ValidationInfo) -> object:
        if given.data.get("oidc_issuer") and not roles:
            raise ValueError('sign-on needs it, for example {"ct-readers": "junior"}')
        return json.loads(roles) if isinstance(roles, str) else roles

    @property
    def sqlite_path(self) -> Path:
        """Where the embedded database is, unless `database_url` names another."""
        return self.data_dir / "drapnet.sqlite3"

    @property
    def run_dir(self) -> Path:
        """Pipes and locks. Nothing in it needs a backup."""
        return self.data_dir / "run"

    @property
    def scratch_dir(self) -> Path:
        """Temporary files, such as what an archive unpacks to."""
        return self.data_dir / "scratch"
