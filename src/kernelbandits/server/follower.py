"""The study as a reader's process holds it."""

import logging
import traceback
import warnings
from collections.abc import Callable
from typing import Any

from kernelbandits._phrases import LOGGER
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.server.refusal import Refusal
from kernelbandits.storage import StorageError
from kernelbandits.study.hosting import Replica


class HeldStudy(Schema):
    """The study at one moment. `version` grows with each change, and `notices` gathers what the library remarks on."""

    def __init__(self, bandit: Replica, version: int, notices: list[str]) -> None:
        super().__init__(bandit)
        self.version = version
        self.notices = notices


class Follower(logging.Handler):
    """Takes over the notices and the warnings of its process."""

    def __init__(self, location: str) -> None:
        super().__init__()
        self._location = location
        self._bandit: Replica | None = None
        self._notices: list[str] = []
        LOGGER.addHandler(self)
        warnings.showwarning = self._warn

    def answer(self, question: Callable[[HeldStudy], Any]) -> Any:
        """Or the error, in a form that can be pickled."""
        self._notices = []
        try:
            self._bandit = self._bandit or Replica.load(self._location)
            with self._bandit.held() as version:
                return question(HeldStudy(self._bandit, version, self._notices))
        except (Refusal, StorageError) as error:
            return error
        except Exception:
            return RuntimeError(traceback.format_exc())

    def emit(self, record: logging.LogRecord) -> None:
        self._notices.append(record.getMessage())

    def _warn(self, message: Warning | str, *_: Any, **__: Any) -> None:
        self._notices.append(f"Warning: {message}")
