"""A durable, append-only journal of JSON events in SQLite or PostgreSQL."""

from .errors import StorageError
from .journal import Journal
from .location import redact

__all__ = ["Journal", "StorageError", "redact"]
