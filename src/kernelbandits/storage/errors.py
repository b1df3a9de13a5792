"""What can go wrong with a stored study."""


class StorageError(Exception):
    """A study could not be created, read or written."""


class ConnectionLostError(StorageError):
    """The server cannot be reached or takes no writes for now, as during a failover. Nothing was stored."""


class RefusedError(StorageError, ValueError):
    """The location is malformed, or what it holds is foreign, newer or damaged."""


class StudyExistsError(RefusedError, FileExistsError):
    """The location of a new study is taken."""


class StudyNotFoundError(RefusedError, FileNotFoundError):
    """The location holds no study."""


def damaged(location: str, detail: str) -> RefusedError:
    return RefusedError(f"The study at {location} is damaged: {detail}. Restore it from a backup.")


def replaced(location: str) -> RefusedError:
    return RefusedError(f"The study at {location} was deleted or replaced while it was open. Open it again.")


def aborted(location: str) -> StorageError:
    return StorageError(f"The study at {location} is being closed, so nothing was stored. Try again when it is back.")


def exists(location: str) -> StudyExistsError:
    return StudyExistsError(f"{location} already exists and was not overwritten. Open it, or choose another name.")


def missing(location: str) -> StudyNotFoundError:
    return StudyNotFoundError(f"There is no study at {location}.")
