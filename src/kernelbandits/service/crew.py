"""The threads and processes that serve one study."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

from kernelbandits.hosting import Host
from kernelbandits.service.metrics import Metrics
from kernelbandits.service.reader import Reader
from kernelbandits.service.writer import Writer
from kernelbandits.storage import StorageError


class Crew(NamedTuple):
    """Reports and exports take seconds, so they have a `slow` reader to themselves, which starts when first needed."""

    writer: Writer
    quick: Reader
    slow: Reader
    metrics: Metrics


@contextmanager
def crew_for(location: str) -> Iterator[Crew]:
    metrics = Metrics()
    with closing(Reader(location)) as quick, closing(Reader(location)) as slow, Host.load(location) as host:
        quick.warm_up()
        with suppress(StorageError):  # a study that cannot be written to can still be shown
            host.refit()  # so that the first asks have a fit
        with closing(Writer(host, metrics)) as writer:
            yield Crew(writer, quick, slow, metrics)
