"""A study in a PostgreSQL database, which may hold others."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote

from . import errors, schema
from .database import LOCK_TIMEOUT_SECONDS, Database, EventRow
from .errors import RefusedError, StorageError

# A stray "@" means that part of a password could be taken for a host or a database, and quoted in an error.
_URL = re.compile(r"(postgresql://(?:[^@/?]*@)?[^@/?]*(?:/[^@?]*)?)(?:\?([^@]*))?")
_CREATION_LOCK = int.from_bytes(b"KBnd")
_DEFAULTS = {"keepalives_idle": "30", "keepalives_interval": "10", "keepalives_count": "3", "tcp_user_timeout": "60000"}
_SETTINGS = f"""
    SET lock_timeout = '{LOCK_TIMEOUT_SECONDS}s';
    SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""


def _parse(url: str, location: str) -> tuple[dict[str, Any], str]:
    """Split a URL into libpq's parameters and the study's name."""
    try:
        import psycopg
    except ImportError as error:
        raise StorageError(
            "PostgreSQL needs psycopg, which the extra 'postgres' of kernelbandits provides. "
            "Install it with: pip install 'psycopg[binary]'"
        ) from error
    if (match := _URL.fullmatch(url)) and "\0" not in unquote(url):
        options = [option for option in (match[2] or "").split("&") if option]
        names = [option.removeprefix("study=") for option in options if option.startswith("study=")] or ["default"]
        others = "&".join(option for option in options if not option.startswith("study="))
        with suppress(psycopg.Error, UnicodeError):  # libpq's complaint quotes the URL
            parameters = psycopg.conninfo.conninfo_to_dict(f"{match[1]}?{others}")
            if len(names) == 1 and names[0] and re.fullmatch(r"[\d,]*", str(parameters.get("port", ""))):
                return parameters, unquote(names[0], errors="strict")
    raise RefusedError(
        f"{location} is not a valid URL. The form is postgresql://user@host:5432/database?study=name, "
        "with any of @ / ? & % and spaces in a name or password percent-encoded (@ is %40)."
    )


class Postgres(Database):
    begin = "BEGIN ISOLATION LEVEL READ COMMITTED"  # so that a writer sees what was committed while it waited
    get_range = schema.get_range("string_agg(body, ','::bytea ORDER BY seq)")

    def __init__(self, url: str, location: str) -> None:
        parameters, study = _parse(url, location)
        super().__init__("postgresql+psycopg", location, study)
        self._parameters: dict[str, Any] = _DEFAULTS | parameters | {"client_encoding": "utf8"}
        self._parameters.setdefault("connect_timeout", os.environ.get("PGCONNECT_TIMEOUT", "10"))

    def _connect(self) -> Any:
        import psycopg

        connection = psycopg.connect(autocommit=True, **self._parameters)
        try:
            connection.execute(_SETTINGS)
        except BaseException:
            connection.close()
            raise
        return connection

    def _explain(self, error: BaseException) -> StorageError:
        if isinstance(error, UnicodeError):  # its message could quote a character of the password
            return RefusedError(f"{self.location} holds characters that cannot be sent to the server.")
        detail = str(error).partition("\n")[0].rstrip(".")
        if getattr(error, "sqlstate", None) in ("42P01", "42703"):  # no such table, no such column
            return errors.damaged(self.location, detail)
        return StorageError(f"Cannot use the study at {self.location}: {detail}.")

    def _has_tables(self) -> bool:
        # Unlike to_regclass, a query of the catalogue sees tables made while this transaction waited.
        query = "SELECT 1 FROM pg_tables WHERE tablename = %s AND schemaname = ANY(current_schemas(false))"
        return bool(self.execute(query, (schema.studies.name,)))

    @contextmanager
    def creating(self) -> Iterator[None]:
        with self.transaction():
            self.execute(f"SELECT pg_advisory_xact_lock({_CREATION_LOCK})")
            if not self._has_tables():
                self.create_tables()
            yield

    @contextmanager
    def opening(self) -> Iterator[None]:
        with self.session():
            if not self._has_tables():
                raise errors.missing(self.location)
            yield

    def insert(self, rows: list[EventRow]) -> None:
        self.execute(
            f"INSERT INTO {schema.events.name} SELECT * FROM unnest(%b::int8[], %b::int8[], %b::int8[], %b::bytea[])",
            tuple(list(column) for column in zip(*rows, strict=True)),
        )
