"""A study's report, as a parser sees it."""

import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

from kernelbandits.plot.report import render

VOID = {"img", "input", "meta", "br", "link", "source"}
BLOCKS = {"p", "dt", "dd", "h2", "td", "th"}


def _words(pieces):
    return " ".join("".join(pieces).split())


class Page(HTMLParser, dict):
    """The text of each element by its id; and the tags, table rows and images of some HTML."""

    def __init__(self, html):
        super().__init__()
        self.pieces, self.tags, self.attributes, self.images, self.tables = [], [], set(), [], {}
        self._open = []
        self.feed(html)
        self.text = _words(self.pieces)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= set(given := dict(attributes))
        if tag not in VOID:
            self._open.append((tag, given.get("id"), len(self.pieces)))
        if tag == "img":
            kind, data = given["src"].split(",")
            assert kind == "data:image/svg+xml;base64"
            self.images.append(ElementTree.fromstring(base64.b64decode(data)))
        elif tag == "table":
            self._rows = self.tables[given["id"]] = []
        elif tag == "tr":
            self._rows.append([])

    def handle_endtag(self, tag):
        opened, id, start = self._open.pop()
        assert opened == tag and id not in self, (opened, tag, id)
        if id:
            self[id] = _words(self.pieces[start:])
        if tag in ("td", "th"):
            self._rows[-1].append(_words(self.pieces[start:]))
        if tag in BLOCKS:
            self.pieces.append(" ")

    def handle_data(self, data):
        self.pieces.append(data)


def page_of(bandit, reward="cost", **arguments):
    return Page(render(bandit, title="Screen", reward=reward, **arguments))
