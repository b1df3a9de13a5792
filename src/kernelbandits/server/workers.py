"""The threads and processes that serve one study."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import NamedTuple

from kernelbandits.server.metrics import Metrics
from kernelbandits.server.reader import Reader
from kernelbandits.server.writer import Writer
from kernelbandits.storage import StorageError
from kernelbandits.study.hosting import Host


class Workers(NamedTuple):
    """Reports and exports take seconds, so they have a `slow` reader to themselves, which starts when first needed."""

    writer: Writer
    quick: Reader
    slow: Reader
    metrics: Metrics

    def abort(self) -> None:
        """Store nothing more. The readers are ended too, as they record what the page sends."""
        self.writer.abort()
        self.quick.close()
        self.slow.close()


@contextmanager
def workers_for(location: str) -> Iterator[Workers]:
    metrics = Metrics()
    with ExitStack() as stack:
        quick = stack.enter_context(closing(Reader(location)))
        slow = stack.enter_context(closing(Reader(location)))
        quick.warm_up()
        host = stack.enter_context(Host.load(location))
        with suppress(StorageError):  # a study that cannot be written to can still be shown
            host.check_writable()
            host.refit()  # so that the first asks have a fit
        writer = stack.enter_context(closing(Writer(host, metrics)))
        yield Workers(writer, quick, slow, metrics)
