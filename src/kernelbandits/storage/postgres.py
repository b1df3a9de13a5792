"""A study in a PostgreSQL database, which may hold others.

Nothing outlasts a transaction, neither a setting nor a prepared statement, so a pooler may hand the connection on,
and the studies of one process may share a few.
"""

import os
import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote

from . import errors, schema
from .database import LOCK_TIMEOUT_SECONDS, Database, EventRow, Rows, T
from .errors import ConnectionLostError, RefusedError, StorageError

DEFAULT_STUDY = "default"
MAX_SPARE = 4  # shared connections that a process keeps between transactions, for one set of parameters

# A stray "@" means that part of a password could be taken for a host or a database, and quoted in an error.
_URL = re.compile(r"(postgresql://(?:[^@/?]*@)?[^@/?]*(?:/[^@?]*)?)(?:\?([^@]*))?")
_CREATION_LOCK = int.from_bytes(b"KBnd")
_DEFAULTS = {"keepalives_idle": "30", "keepalives_interval": "10", "keepalives_count": "3", "tcp_user_timeout": "60000"}
# A role's or a database's timeouts would end a wait for the lock, or a writer that is choosing a large batch.
# transaction_timeout exists from PostgreSQL 17 on.
_TIMEOUTS = f"""
    SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;
    SELECT set_config('transaction_timeout', '0', true) WHERE current_setting('transaction_timeout', true) <> '0';
    SET LOCAL lock_timeout = '{LOCK_TIMEOUT_SECONDS}s'
"""
# READ COMMITTED, so that a writer sees what was committed while it waited.
_BEGIN_READING = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_TIMEOUTS}"
_BEGIN = f"""
    {_BEGIN_READING};
    SET LOCAL tcp_keepalives_idle = 30; SET LOCAL tcp_keepalives_interval = 10; SET LOCAL tcp_keepalives_count = 3;
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'
"""
# Another worker may write the very same event in the same place, so the transaction that wrote it counts too.
_RECEIPT = f"SELECT xmin::text, crc FROM {schema.EVENTS} WHERE study = ? AND seq = ?"
_IN_DOUBT = "The last write may have been stored: look at the study before repeating it."
_READ_ONLY = "25006"  # the SQLSTATE of a write to a standby
# Refusals that waiting will not cure. libpq gives no SQLSTATE for a failed connection, so only the words tell.
_LOGIN_REFUSED = re.compile(
    r"authentication failed|no password supplied|pg_hba\.conf|not permitted to log in|permission denied for database"
    r'|(?:role|database) ".*" does not exist|no such (?:user|database)'
)
_PROBE_BYTES = 1024  # more than most events, and little enough to be stored in the same table

_spares: dict[str, list[Any]] | None = None  # by their parameters, while connections are shared


@contextmanager
def shared_connections() -> Iterator[None]:
    """Meanwhile a study holds a connection only during a transaction, so that hundreds can be open.

    It is for a process that does not fork.
    """
    global _spares
    spares: dict[str, list[Any]] = {}
    _spares = spares
    try:
        yield
    finally:
        _spares = None
        for connections in spares.values():
            _close_each(connections)


def _close_each(connections: list[Any]) -> None:
    with suppress(IndexError):
        while True:
            connections.pop().close()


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
        names = [option.removeprefix("study=") for option in options if option.startswith("study=")] or [DEFAULT_STUDY]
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
    """A study in a database that may hold many, reached through psycopg."""

    get_range = schema.get_range("string_agg(body, ','::bytea ORDER BY seq)")
    lock_head = f"{schema.GET_HEAD} FOR UPDATE"

    def __init__(self, url: str, location: str) -> None:
        parameters, study = _parse(url, location)
        import psycopg

        super().__init__(location, study, psycopg.Error)
        self._parameters: dict[str, Any] = _DEFAULTS | parameters | {"client_encoding": "utf8"}
        self._parameters.setdefault("connect_timeout", os.environ.get("PGCONNECT_TIMEOUT", "10"))
        self._last_inserted: tuple[int, int] | None = None  # the study's id and the event's number
        self._is_writing = False
        self._has_catalog: bool | None = None  # one that this role may write to; None until the first write

    @property
    def address(self) -> str:
        """The server, the database and the role."""
        return repr([self._parameters.get(key) for key in ("host", "port", "dbname", "user", "service", "options")])

    def _wanted(self) -> dict[str, Any]:
        """The parameters of a connection for the transaction that is under way."""
        if self._is_writing and "," in self._parameters.get("host", ""):  # after a failover, the first may be a standby
            return {"target_session_attrs": "read-write"} | self._parameters
        return self._parameters

    def _connect(self) -> Any:
        import psycopg

        return psycopg.connect(autocommit=True, prepare_threshold=None, **self._wanted())

    def _spares(self) -> list[Any] | None:
        return None if _spares is None else _spares.setdefault(repr(self._wanted()), [])

    def _begin(self, statement: str) -> None:
        """On a spare connection, if there is one. If the server has closed that, it has closed the others too."""
        if self._connection is None and (spares := self._spares()):
            try:
                self._connection = spares.pop()
                self.execute(statement)
                return
            except (IndexError, ConnectionLostError):
                self.disconnect()
                _close_each(spares)
        self.execute(statement)

    def _end(self) -> None:
        if (spares := self._spares()) is None:
            return
        if self._connection and len(spares) < MAX_SPARE:
            spares.append(self._connection)
            self._connection = None
        self.disconnect()

    def _run(self, statement: str, parameters: Sequence[Any]) -> Rows:
        cursor = self._connected().execute(statement.replace("?", "%s"), parameters or None)
        return cursor.fetchall() if cursor.description else []

    def _explain(self, error: BaseException) -> StorageError:
        if isinstance(error, UnicodeError):  # its message could quote a character of the password
            return RefusedError(f"{self.location} holds characters that cannot be sent to the server.")
        detail = str(error).partition("\n")[0].rstrip(".")
        sqlstate = getattr(error, "sqlstate", None)
        if sqlstate == "42P01" and schema.CATALOG in detail:  # it was dropped, and a second try does without
            self._has_catalog = None
            return ConnectionLostError(f"Cannot use the study at {self.location}: {detail}.")
        if sqlstate in ("42P01", "42703"):  # no such table, no such column
            return errors.damaged(self.location, detail)
        is_lost = self._connection is None or self._connection.closed
        may_pass = sqlstate == _READ_ONLY or (is_lost and not _LOGIN_REFUSED.search(str(error)))
        kind = ConnectionLostError if may_pass else StorageError
        return kind(f"Cannot use the study at {self.location}: {detail}.")

    def _reading(self, work: Callable[[], T]) -> T:
        self._is_writing = False
        self._begin(_BEGIN_READING)
        answer = work()
        self.execute("ROLLBACK")
        self._end()
        return answer

    def _writing(self, work: Callable[[], T]) -> T:
        self._is_writing = True
        self._last_inserted = None
        self._begin(_BEGIN)
        answer = work()
        last = self._last_inserted
        receipt = self.execute(_RECEIPT, last) if last else None
        try:
            self.execute("COMMIT")
        except ConnectionLostError:
            if last is None or self._look_up(*last) != receipt:
                raise
        self._end()
        return answer

    def _look_up(self, study: int, seq: int) -> Rows:
        try:
            return self.patiently(lambda: self._settled_receipt(study, seq))
        except StorageError as error:
            raise StorageError(f"{error} {_IN_DOUBT}") from None

    def _settled_receipt(self, study: int, seq: int) -> Rows:
        """An event's receipt on a new connection, once any commit under way has ended and freed the study's lock."""
        self.disconnect()
        self.execute(_BEGIN)
        self.execute(self.lock_head, (study,))
        receipt = self.execute(_RECEIPT, (study, seq))
        self.execute("COMMIT")
        return receipt

    def check_writable(self) -> None:
        def insert_and_undo() -> None:
            self.execute("SAVEPOINT probe")
            self.execute(schema.ADD_EVENT, (-1, secrets.randbits(63), 0, bytes(_PROBE_BYTES)))  # of no study
            self.execute("ROLLBACK TO probe")

        self.write(insert_and_undo)

    def can_read(self, table: str) -> bool:
        return self._has(table) and self.execute("SELECT has_table_privilege(?, 'SELECT')", (table,))[0][0]

    def add_checkpoints_table(self) -> None:
        if not self._has(schema.CHECKPOINTS):  # or a role that may not create tables would be refused
            self.execute(f"SELECT pg_advisory_xact_lock({_CREATION_LOCK})")
            self.execute(schema.create_checkpoints("BYTEA"))

    def add_catalog(self) -> None:
        """Unless it exists."""

        def add() -> None:
            self.execute(f"SELECT pg_advisory_xact_lock({_CREATION_LOCK})")
            if not self._has(schema.CATALOG):
                self.execute(schema.CREATE_CATALOG)

        self.write(add)

    def note_change(self, study: int, length: int) -> None:
        if self._has_catalog is None:
            query = "SELECT bool_and(has_table_privilege(?, kind)) FROM unnest('{SELECT,INSERT,UPDATE}'::text[]) kind"
            self._has_catalog = self._has(schema.CATALOG) and self.execute(query, (schema.CATALOG,))[0][0]
        if self._has_catalog:
            self.execute(schema.SET_CHANGED, (study, length))

    def _has(self, table: str) -> bool:
        # Unlike to_regclass, a query of the catalogue sees tables made while this transaction waited.
        query = "SELECT 1 FROM pg_tables WHERE tablename = ? AND schemaname = ANY(current_schemas(false))"
        return bool(self.execute(query, (table,)))

    def create(self, work: Callable[[], T]) -> T:
        def fill() -> T:
            self.execute(f"SELECT pg_advisory_xact_lock({_CREATION_LOCK})")
            if not self._has(schema.STUDIES):
                for statement in schema.create_tables("BYTEA"):
                    self.execute(statement)
            return work()

        return self.write(fill)

    def open(self, work: Callable[[], T]) -> T:
        def check() -> T:
            if not self._has(schema.STUDIES):
                raise errors.missing(self.location)
            return work()

        return self.read(check)

    def insert(self, rows: list[EventRow]) -> None:
        self.execute(
            f"INSERT INTO {schema.EVENTS} SELECT * FROM unnest(%b::int8[], %b::int8[], %b::int8[], %b::bytea[])",
            tuple(list(column) for column in zip(*rows, strict=True)),
        )
        self._last_inserted = rows[-1][:2]
