"""The service's settings, read from `SWITCHYARD_*` variables."""

import os
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from switchyard.data_directory import get_default_data_dir
from switchyard.values.command_error import CommandError
from switchyard.values.database_urls import normalize_database_url
from switchyard.values.durations import Duration
from switchyard.values.limits import Limits
from switchyard.values.smtp_urls import validate_smtp_url

_SECRET_PREFIX = "SWITCHYARD_SECRET_"
_DEFAULT_LIMITS = Limits()


def _validate_database_url(url: SecretStr) -> SecretStr:
    return SecretStr(normalize_database_url(url.get_secret_value()))


def _validate_admin_key(key: SecretStr) -> SecretStr:
    text = key.get_secret_value()
    if not (text.isascii() and text.isprintable()) or " " in text:
        raise ValueError("it is sent in an HTTP header, so use only ASCII letters, digits and punctuation")
    return key


def _validate_public_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.fragment:
        raise ValueError(
            "expected an http(s) URL with no query or fragment, such as https://flows.example.com"
        )
    return url.rstrip("/")


def _validate_smtp_url(url: SecretStr) -> SecretStr:
    return SecretStr(validate_smtp_url(url.get_secret_value()))


def _parse_hosts(hosts: str | list[str]) -> list[str]:
    if isinstance(hosts, list):
        return hosts
    # Imported only when the variable is set, because offline commands read the settings too.
    from switchyard.values.allowed_hosts import parse_allowed_hosts

    return parse_allowed_hosts(hosts)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SWITCHYARD_", env_ignore_empty=True)

    database_url: Annotated[SecretStr, AfterValidator(_validate_database_url)] | None = Field(
        None, description="A `postgresql://` URL. Unset, an embedded PostgreSQL runs in `DATA_DIR`."
    )
    pooler: Literal["transaction"] | None = Field(
        None,
        description="`transaction` if that URL points to a pooler in transaction mode, such as PgBouncer.",
    )
    data_dir: Path = Field(
        default_factory=get_default_data_dir,
        description="The directory of the embedded database and the admin key. Default: your user's data "
        "directory; for root, `/var/lib/switchyard`.",
    )
    admin_key: Annotated[SecretStr, AfterValidator(_validate_admin_key)] | None = Field(
        None,
        description="The API key with full access. If unset, one is generated and stored in `DATA_DIR/admin.key`.",
    )
    public_url: Annotated[str, AfterValidator(_validate_public_url)] | None = Field(
        None, description="The base of callback URLs and approval links. Default: the address it listens on."
    )
    scheduler: Literal["single", "shared", "off"] = Field(
        "single",
        description="`single`: one replica at a time runs the queue. `shared`: all replicas do, each sequentially. "
        "`off`: this replica only serves the API.",
    )
    smtp_url: Annotated[SecretStr, AfterValidator(_validate_smtp_url)] | None = Field(
        None, description="The SMTP server: `smtp://user:password@host:port`, or `smtps://`."
    )
    smtp_from: str | None = Field(None, description="The default sender address of emails.")
    allowed_hosts: Annotated[list[str], NoDecode, BeforeValidator(_parse_hosts)] = Field(
        [], description="Comma-separated private hosts and networks that a URL built from data may target."
    )
    retention: Duration | None = Field(
        None, description="How long ended executions are retained. Default: indefinitely."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="`info` logs each execution that does not complete, and `debug` each that ends."
    )
    log_format: Literal["text", "json"] = Field("text", description="`text` for people, `json` for programs.")

    max_value_bytes: int = Field(
        _DEFAULT_LIMITS.value_bytes,
        ge=1024,
        le=2**26,
        description="The maximum uncompressed size of a request body or a node's output.",
    )
    # The upper bound keeps the deepest value well within Python's recursion limit.
    max_nesting: int = Field(
        _DEFAULT_LIMITS.nesting, ge=10, le=150, description="The maximum JSON nesting depth."
    )
    max_nodes: int = Field(
        _DEFAULT_LIMITS.nodes, ge=1, description="The maximum number of nodes in a definition."
    )
    max_node_runs: int = Field(
        _DEFAULT_LIMITS.node_runs,
        ge=1,
        le=10**7,
        description="The maximum number of node runs in an execution.",
    )
    max_history_bytes: int = Field(
        _DEFAULT_LIMITS.history_bytes, ge=1, description="The maximum size of an execution's history."
    )
    max_branch_depth: int = Field(
        _DEFAULT_LIMITS.branch_depth, ge=1, le=200, description="The maximum nesting depth of branches."
    )
    max_subflow_depth: int = Field(
        _DEFAULT_LIMITS.subflow_depth, ge=0, le=1000, description="The maximum nesting depth of subflows."
    )

    max_calls: int = Field(2000, ge=8, description="The maximum number of concurrent calls per replica.")
    max_calls_per_host: int = Field(
        200, ge=1, description="The maximum concurrent calls to one host and port."
    )
    max_mails: int = Field(8, ge=1, description="The maximum concurrent emails per replica.")
    max_scripts: int = Field(
        2, ge=1, description="The maximum concurrent scripts per replica. Each can use a core."
    )

    @property
    def secrets(self) -> dict[str, str]:
        """The configured secrets: `SWITCHYARD_SECRET_NAME` becomes `secrets.NAME`."""
        variables = {
            name: value for name, value in os.environ.items() if name.startswith(_SECRET_PREFIX) and value
        }
        return {name.removeprefix(_SECRET_PREFIX): value for name, value in variables.items()}

    @property
    def limits(self) -> Limits:
        return Limits(**{name: getattr(self, f"max_{name}") for name in Limits.__dataclass_fields__})


def read_settings() -> Settings:
    """Read the settings from the environment. Raise a one-line CommandError if any is invalid."""
    try:
        return Settings()
    except ValidationError as validation_error:
        # Omit the values, which may be passwords.
        messages = (
            f"SWITCHYARD_{str(error['loc'][0]).upper()}: {error['msg'].removeprefix('Value error, ')}"
            for error in validation_error.errors()
        )
        raise CommandError("Bad setting " + "; ".join(messages)) from None
