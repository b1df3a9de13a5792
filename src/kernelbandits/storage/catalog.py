"""The studies that a folder or a PostgreSQL database holds, by name."""

import os
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from . import errors, schema
from .database import Rows
from .errors import RefusedError, StorageError
from .location import redact, resolve
from .postgres import DEFAULT_STUDY, Postgres
from .sqlite import SQLite, probe

MAX_NAME = 60  # characters; at four bytes each, the name of a file and of its journal stay under 255 bytes
SUFFIXES = (".db", ".sqlite", ".sqlite3")
_ARCHIVED = ".archived"
_NOT_IN_FILE_NAMES = '/\\:*?"<>|'
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)


class Listed(NamedTuple):
    """A study in a catalog.

    Attributes:
        changed: When it was last written to, in seconds since 1970; None if that is not known.
        revision: A value that differs after each write.
    """

    name: str
    location: str
    archived: bool
    changed: float | None
    revision: tuple[int, ...]


class Catalog(ABC):
    """A name is looked up among the studies that exist, and becomes part of a location only in `location_for_new`.

    Attributes:
        location: Where the studies are, without any password.
        identity: A text that is the same however the location is spelt.
    """

    location: str
    identity: str

    @abstractmethod
    def studies(self) -> dict[str, Listed]:
        """By name. One whose creator was killed is left out."""

    @abstractmethod
    def set_archived(self, study: Listed, archived: bool) -> None:
        """Mark a study, or take the mark away. The study itself is not changed."""

    @abstractmethod
    def check(self) -> None:
        """Raise StorageError if a study could not be made now."""

    def prepare(self) -> None:  # noqa: B027
        """Make whatever it needs to tell when a study was last changed."""

    @abstractmethod
    def _location_of_new(self, name: str) -> str: ...

    def location_for_new(self, name: str) -> str:
        """Raise StudyExistsError if the name is taken in any case of its letters, and RefusedError if it is unfit."""
        _check_name(name)
        for other in self.studies().values():
            if folded(other.name) == folded(name):
                kind = "an archived study" if other.archived else "a study"
                raise errors.StudyExistsError(f"There is already {kind} called “{other.name}”. Choose another name.")
        return self._location_of_new(name)


def catalog_at(location: str, *, insist: bool = False) -> Catalog | None:
    """None if the location is that of one study.

    A database's URL with no `study` is that of the study "default" if there is one, unless you `insist`.
    """
    target = resolve(location)
    if isinstance(target, Path):
        if not (target.suffix or target.exists()):
            raise errors.StudyNotFoundError(f"There is no study or folder at {redact(location)}. Make it first.")
        catalog: Catalog | None = FolderCatalog(target, redact(location)) if target.is_dir() else None
    elif re.search(r"[?&]study=", target):
        catalog = None
    else:
        catalog = DatabaseCatalog(target, redact(location))
        if not insist and DEFAULT_STUDY in catalog.studies():
            return None
    if catalog is None and insist:
        raise RefusedError(f"{redact(location)} is neither a folder nor the URL of a database without a study's name.")
    return catalog


def folded(name: str) -> str:
    """What two names must not have in common."""
    return unicodedata.normalize("NFC", name).casefold()


def _check_name(name: str) -> None:
    """The rules are those of every common file system, so that a study can be moved anywhere under its name."""
    if not 0 < len(name) <= MAX_NAME:
        raise RefusedError(f"A study's name has 1 to {MAX_NAME} characters.")
    if any(letter in _NOT_IN_FILE_NAMES for letter in name):
        raise RefusedError(f"A study's name cannot hold any of {' '.join(_NOT_IN_FILE_NAMES)}. Use a dash instead.")
    if not name.isprintable():
        raise RefusedError("A study's name cannot hold a line break or an invisible character.")
    if name != name.strip(" ."):
        raise RefusedError("A study's name cannot begin or end with a dot or a space.")
    if re.search(r"password\s*=", name, re.IGNORECASE):  # a location that has this is taken for a database's
        raise RefusedError("A study's name cannot hold “password=”.")
    if _DEVICE.match(name):
        raise RefusedError(f"“{name}” is the name of a device on Windows. Choose another.")


class FolderCatalog(Catalog):
    """The files that lie in a folder itself. A link is not followed, as it could lead anywhere.

    The study in `a.db` is called "a", and that in `a.sqlite` "a.sqlite". An empty file `a.db.archived` marks the first.
    """

    def __init__(self, folder: Path, location: str) -> None:
        self._folder = folder
        self.location = location
        self.identity = str(folder)

    def studies(self) -> dict[str, Listed]:
        with self._file_errors(), os.scandir(self._folder) as entries:
            files = {entry.name: entry for entry in entries if entry.is_file(follow_symlinks=False)}
        found = {}
        for file, entry in sorted(files.items()):
            if file.startswith(".") or not file.endswith(SUFFIXES):
                continue
            with suppress(FileNotFoundError):
                status = entry.stat()
                if status.st_size and not (f"{file}-journal" in files and _is_unfinished(Path(entry.path))):
                    name, revision = file.removesuffix(".db"), (status.st_ino, status.st_mtime_ns, status.st_size)
                    found[name] = Listed(name, entry.path, file + _ARCHIVED in files, status.st_mtime, revision)
        return found

    def set_archived(self, study: Listed, archived: bool) -> None:
        self._mark(Path(study.location), archived)

    def check(self) -> None:
        with self._file_errors():
            probe(self._folder)

    def _location_of_new(self, name: str) -> str:
        path = self._folder / f"{name}.db"
        if path.is_symlink():
            raise errors.StudyExistsError(f"The folder has a link called “{path.name}”. Choose another name.")
        self._mark(path, archived=False)  # a study that was deleted by hand may have left its mark
        return str(path)

    def _mark(self, study: Path, archived: bool) -> None:
        mark = study.with_name(study.name + _ARCHIVED)
        with self._file_errors(), suppress(FileExistsError):
            if archived:
                mark.touch(exist_ok=False)
            else:
                mark.unlink(missing_ok=True)

    @contextmanager
    def _file_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(f"Cannot use the folder {self.location}: {error.strerror}.") from None


def _is_unfinished(path: Path) -> bool:
    """Whether a file is empty once its rollback journal is applied, as when its creator was killed."""
    with closing(SQLite(path, str(path))) as database:
        database.aborted.set()  # so that it waits for no lock: whoever holds one is alive
        try:
            database.open(lambda: None)
        except StorageError as error:
            return isinstance(error, errors.StudyNotFoundError)
    return False


class DatabaseCatalog(Catalog):
    """A table beside the studies holds the marks, and the times that writers note in it once it exists."""

    def __init__(self, url: str, location: str) -> None:
        self._url = url
        self.location = location
        self.identity = Postgres(url, location).address

    def studies(self) -> dict[str, Listed]:
        with closing(self._database()) as database:

            def rows() -> Rows:
                if not database.can_read(schema.STUDIES):
                    return []
                query = schema.LIST_CATALOG if database.can_read(schema.CATALOG) else schema.LIST_STUDIES
                return database.execute(query)

            return {
                name: Listed(name, self._location_of(name), bool(archived), changed, (id, length))
                for name, id, length, archived, changed in database.read(rows)
            }

    def set_archived(self, study: Listed, archived: bool) -> None:
        with closing(self._database()) as database:
            database.add_catalog()
            database.write(lambda: database.execute(schema.SET_ARCHIVED, (study.revision[0], archived)))

    def check(self) -> None:
        with closing(self._database()) as database:
            if database.read(lambda: database.can_read(schema.EVENTS)):
                database.check_writable()

    def prepare(self) -> None:
        """Have the writers that open a study from now on note when they change it, if this role may make a table."""
        with closing(self._database()) as database, suppress(StorageError):
            database.add_catalog()

    def _location_of_new(self, name: str) -> str:
        if name == DEFAULT_STUDY:
            raise RefusedError(f"The name “{name}” stands for the database's only study. Choose another.")
        return self._location_of(name)

    def _location_of(self, name: str) -> str:
        return f"{self._url}{'&' if '?' in self._url else '?'}study={quote(name, safe='')}"

    def _database(self) -> Postgres:
        """One for each call, so that none waits for another."""
        return Postgres(self._url, self.location)
