"""Why a request was not carried out."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from kernelbandits.storage import StorageError


class Refusal(Exception):
    """Unless its status is 503, nothing was changed. `field` is the part of the request that is at fault, if one is."""

    def __init__(self, detail: str, field: str | None = None, status: int = HTTPStatus.UNPROCESSABLE_ENTITY) -> None:
        super().__init__(detail)
        self.detail = detail if field is None or detail.startswith(field) else f"{field}: {detail}"
        self.field = field
        self.status = status


def stopping() -> Refusal:
    return Refusal("The server is stopping. Try again when it is back.", status=HTTPStatus.SERVICE_UNAVAILABLE)


@contextmanager
def about(field: str | None, status: int = HTTPStatus.UNPROCESSABLE_ENTITY) -> Iterator[None]:
    """What the library finds wrong meanwhile is the fault of this field."""
    try:
        yield
    except StorageError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise Refusal(str(error), field, status) from None
