"""A web worker's copy of a served study's policy, kept fresh in the background."""

import http.client
import os
import random
import re
import threading
import time
import weakref
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlencode, urlsplit
from urllib.request import Request, urlopen

from kernelbandits._checks import positive
from kernelbandits._files import create_private
from kernelbandits._phrases import notice
from kernelbandits.frozen.file import MAX_BYTES
from kernelbandits.frozen.policy import Decision, FrozenPolicy

TOKEN_VARIABLE = "KERNELBANDITS_TOKEN"
JITTER = 0.2  # of the interval, so that workers which started together do not all ask at once
_REPLY_SHOWN = 500  # bytes of a refusal

_clients: "weakref.WeakSet[PolicyClient]" = weakref.WeakSet()


class PolicyClient:
    """Chooses by the latest policy that a server has published. No choice waits for the server, or fails with it.

    A thread asks for a new policy now and then. It also does so in a process that is forked from this one.

    Args:
        url: The server's address, such as `"http://localhost:8000"`; or, if it serves many studies, that of one's page.
        token: The server's; by default that in the variable `KERNELBANDITS_TOKEN`.
        floor: As for `Bandit.freeze`.
        interval: The seconds from one request to the next.
        timeout: The seconds for which a request waits for the server.
        cache: A file that keeps the latest policy, so that a worker can also start while the server is away.

    Attributes:
        policy: The latest.
        error: Why the last request failed; None if it did not.

    Raises:
        ConnectionError: If neither the server nor the `cache` gives a first policy.
    """

    policy: FrozenPolicy

    def __init__(
        self,
        url: str,
        *,
        token: str | None = None,
        floor: float | None = None,
        interval: float = 10.0,
        timeout: float = 30.0,
        cache: str | os.PathLike[str] | None = None,
    ) -> None:
        address = urlsplit(url)
        if address.scheme not in ("http", "https") or not address.hostname or address.query or address.username:
            raise ValueError("url must be a server's address such as http://localhost:8000; pass its token as token=")
        self._url = _route_of_policy(url)
        self._query = "" if floor is None else "?" + urlencode({"floor": positive("floor", floor, or_zero=True)})
        self._token = (token or os.environ.get(TOKEN_VARIABLE, "")).strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise ValueError("token must be printable ASCII text")
        self._interval, self._timeout = positive("interval", interval), positive("timeout", timeout)
        self._cache = None if cache is None else Path(cache)
        self._stop = threading.Event()
        self._answered_at: float | None = None
        self.error: str | None = None
        with suppress(OSError, ValueError):
            if self._cache:
                self.policy = FrozenPolicy.load(self._cache)
        self.refresh()
        self._start()
        _clients.add(self)

    def choose(self, context: Mapping[str, Any] | None = None, *, key: Any = None, available: Any = None) -> Decision:
        """As `FrozenPolicy.choose`."""
        return self.policy.choose(context, key=key, available=available)

    @property
    def age(self) -> float:
        """The seconds since the server last gave or confirmed the policy; infinite if it has not yet."""
        return float("inf") if self._answered_at is None else time.monotonic() - self._answered_at

    def refresh(self) -> bool:
        """Ask the server now, and say whether it answered with a policy or confirmed the present one."""
        try:
            newer = self._fetch()
        except (OSError, ValueError, http.client.HTTPException) as error:
            problem = f"{self._url} gave no policy ({error})"
            if not hasattr(self, "policy"):
                raise ConnectionError(problem) from None
            if self.error is None:
                notice(f"{problem}, so version {self.policy.version} stays in use.")
            self.error = problem
            return False
        self.error, self._answered_at = None, time.monotonic()
        if newer:
            self.policy = newer
            self._keep(newer)
        return True

    def close(self) -> None:
        """Stop asking. It can still choose."""
        self._stop.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _fetch(self) -> FrozenPolicy | None:
        """None if the present one is still the server's."""
        request = Request(self._url + self._query)
        if self._token:
            request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        if hasattr(self, "policy"):
            request.add_header("If-None-Match", f'"{self.policy.version}"')
        try:
            with urlopen(request, timeout=self._timeout) as reply:
                return FrozenPolicy(reply.read(MAX_BYTES + 1), "its reply")
        except HTTPError as refusal:
            with refusal:
                if refusal.code == http.HTTPStatus.NOT_MODIFIED:
                    return None
                raise OSError(f"status {refusal.code}: {refusal.read(_REPLY_SHOWN).decode(errors='replace')}") from None

    def _keep(self, policy: FrozenPolicy) -> None:
        if self._cache:
            try:
                create_private(self._cache)  # as only the holders of the token could read the policy
                policy.save(self._cache)
            except OSError as error:
                notice(f"The policy could not be kept in {self._cache}: {error}")

    def _start(self) -> None:
        arguments = weakref.ref(self), self._stop, self._interval
        threading.Thread(target=_keep_fresh, args=arguments, name="policy", daemon=True).start()


def _keep_fresh(reference: "weakref.ref[PolicyClient]", stop: threading.Event, interval: float) -> None:
    """Until the client is closed, or nobody else holds it."""
    rng = random.Random()
    while not stop.wait(interval * rng.uniform(1 - JITTER, 1 + JITTER)) and (client := reference()):
        client.refresh()
        del client


def _restart_after_fork() -> None:
    for client in _clients:
        if not client._stop.is_set():
            client._stop = threading.Event()
            client._start()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_after_fork)


def _route_of_policy(url: str) -> str:
    """From the address of a study's page, of its JSON interface or of the route itself."""
    url = url.rstrip("/").removesuffix("/api/policy")
    if of_many := re.fullmatch(r"(.+?)(?:/api)?/studies/([^/]+)(?:/policy)?", url):
        return f"{of_many[1]}/api/studies/{quote(unquote(of_many[2]), safe='')}/policy"
    return f"{url}/api/policy"
