"""Sends the workers' logs to the study's server. A key counts once, so any line may safely go twice."""

import json
import os
import time
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

BYTES_AT_ONCE = 2**20  # of each file
PATIENCE = 10  # times that a click is sent before it is taken for one on no banner of ours


class Shipper:
    def __init__(self, folder, url, token):
        self.folder, self.url, self.token = Path(folder), url, token
        self.sent = {}  # the bytes of each file that the server has stored
        self.early = {}  # how often each click has been sent, if the server has yet to get its decision

    def ship(self):
        """Send some of what is new, and say whether all is sent. If the server is away, the same goes next time."""
        news = {path: self._new_lines(path) for path in self.folder.glob("*.jsonl")}
        again = "".join(json.dumps({"key": key, "reward": 1}) + "\n" for key in self.early).encode()
        if not (body := b"".join(news.values()) + again):
            return True
        request = Request(f"{self.url}/api/log?skip_unknown=true", body, {"Authorization": f"Bearer {self.token}"})
        try:
            with urlopen(request, timeout=60) as reply:
                unknown = json.load(reply)["unknown"]
        except (OSError, HTTPException) as error:
            if isinstance(error, HTTPError) and error.code < 500:
                raise RuntimeError(error.read().decode()) from None
            return False
        for path, lines in news.items():
            self.sent[path] = self.sent.get(path, 0) + len(lines)
        is_caught_up = all(len(lines) < BYTES_AT_ONCE // 2 for lines in news.values())
        tries = {key: self.early.get(key, 0) + is_caught_up for key in unknown}
        self.early = {key: count for key, count in tries.items() if count < PATIENCE}
        return False

    def _new_lines(self, path):
        with path.open("rb") as file:
            file.seek(self.sent.get(path, 0))
            data = file.read(BYTES_AT_ONCE)
        return data[: data.rfind(b"\n") + 1]  # a worker may be half way through a line


if __name__ == "__main__":
    shipper = Shipper(*map(os.environ.get, ("SITE_FOLDER", "KERNELBANDITS_URL", "KERNELBANDITS_TOKEN")))
    while True:
        shipper.ship()
        time.sleep(1)
