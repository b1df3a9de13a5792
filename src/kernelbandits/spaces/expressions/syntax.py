"""From text to a tree. Operators bind as they do in Python."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn, TypeAlias

from kernelbandits._caching import cached_property
from kernelbandits._checks import hint
from kernelbandits.spaces.columns import Value

MAX_LENGTH = 10_000  # characters: a sum over 100 parameters with long names
MAX_DEPTH = 40  # of brackets and operators within each other; Python's own stack would take about 100
MAX_SIZE = 10_000  # nodes, once `a < b < c` and `in` are spelled out
EXCERPT = 40  # characters that an error shows on either side of its place

FUNCTIONS = ("abs", "min", "max")
_WORDS = ("and", "or", "not", "in")
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=", "in", "not")
_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<name>[^\W\d]\w*)
      | `(?P<quoted>[^`]+)`
      | (?P<text>"[^"]*"|'[^']*')
      | (?P<sign>\*\*|[<>=!]=|[-+*/<>(),\[\]])
      | (?P<space>\s+)""",
    re.VERBOSE,
)
_MEANT = {"=": "==", "^": "**", "&": "and", "|": "or", "!": "not", "≤": "<=", "≥": ">=", "−": "-", "×": "*"}


class Mistake(ValueError):
    """Something is wrong `at` a position in the text."""

    def __init__(self, problem: str, at: int) -> None:
        super().__init__(problem)
        self.at = at

    def pointing_into(self, text: str) -> str:
        start = max(self.at - EXCERPT, 0)
        excerpt = "".join(c if c.isprintable() else " " for c in text[start : self.at + EXCERPT])
        return f"{self} (at character {self.at + 1})\n    {excerpt}\n    {' ' * (self.at - start)}^"


@dataclass(frozen=True)
class Constant:
    """A number, some text, a truth or None."""

    value: Value
    at: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Name:
    """A parameter, a context or a metric."""

    name: str
    at: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Call:
    """An operator or a function. `+`, `and` and `or` take any number of operands, and `-` takes one."""

    operator: str
    operands: tuple["Node", ...]
    at: int = field(default=0, compare=False)

    @cached_property
    def depth(self) -> int:
        return 1 + max(each.depth if isinstance(each, Call) else 0 for each in self.operands)

    @cached_property
    def size(self) -> int:
        return 1 + sum(each.size if isinstance(each, Call) else 1 for each in self.operands)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for each in self.operands for name in names_in(each)))


Node: TypeAlias = Constant | Name | Call


def names_in(node: Node) -> tuple[str, ...]:
    """In the order written."""
    return node.names if isinstance(node, Call) else (node.name,) if isinstance(node, Name) else ()


def parse(text: str) -> Node:
    """Raises a `Mistake`."""
    if len(text) > MAX_LENGTH:
        raise Mistake(f"an expression is limited to {MAX_LENGTH:,} characters, got {len(text):,}", MAX_LENGTH)
    parser = _Parser(list(_tokens(text)))
    tree = parser.disjunction()
    parser.expect("end", "an operator or the end")
    return tree


class _Token(NamedTuple):
    """The `kind` of a sign or of a word such as `and` is its own text."""

    kind: str
    text: str
    at: int


def _tokens(text: str) -> Iterator[_Token]:
    at = 0
    while at < len(text):
        found = _TOKEN.match(text, at)
        if found is None:
            raise Mistake(_why_unreadable(text[at]), at)
        kind = str(found.lastgroup)
        word = found[kind]
        if kind == "sign" or (kind == "name" and word in _WORDS):
            yield _Token(word, word, at)
        elif kind != "space":
            yield _Token(kind, word, at)
        at = found.end()
    yield _Token("end", "", at)


def _why_unreadable(character: str) -> str:
    if character in "\"'`":
        return f"this {character} is never closed"
    advice = f"write {_MEANT[character]}" if character in _MEANT else "put a name that has it in backticks"
    return f"{character!r} has no meaning here; {advice}"


def _call(operator: str, operands: list[Node], at: int) -> Node:
    if len(operands) == 1 and operator in ("+", "and", "or"):
        return operands[0]
    call = Call(operator, tuple(operands), at)
    if call.depth > MAX_DEPTH:
        _too_deep(at)
    if call.size > MAX_SIZE:
        raise Mistake(f"an expression is limited to {MAX_SIZE:,} terms", at)
    return call


def _too_deep(at: int) -> NoReturn:
    raise Mistake(f"an expression is limited to a depth of {MAX_DEPTH}", at)


class _Parser:
    """Each rule reads what binds at its level, from the loosest to the tightest."""

    def __init__(self, tokens: list[_Token]) -> None:
        self._ahead = tokens[::-1]
        self._depth = 0

    def disjunction(self) -> Node:
        return self._joined("or", self._conjunction)

    def _conjunction(self) -> Node:
        return self._joined("and", self._negation)

    def _negation(self) -> Node:
        if word := self._take("not"):
            return _call("not", [self._nested(self._negation)], word.at)
        return self._comparison()

    def _comparison(self) -> Node:
        left = self._sum()
        links = []
        while sign := self._take(*_COMPARISONS):
            if sign.kind in ("in", "not"):
                links.append(self._membership(left, sign))
                break
            right = self._sum()
            links.append(_compared(left, sign, right))
            left = right
        return _call("and", links, links[0].at) if links else left

    def _membership(self, left: Node, sign: _Token) -> Node:
        if sign.kind == "not":
            self.expect("in", "in")
        opening = self._take("(") or self.expect("[", "a list such as [1, 2]")
        members = self._listed(")" if opening.kind == "(" else "]")
        is_in = _call("or", [_call("==", [left, member], sign.at) for member in members], sign.at)
        return is_in if sign.kind == "in" else _call("not", [is_in], sign.at)

    def _sum(self) -> Node:
        terms = [self._product()]
        while sign := self._take("+", "-"):
            term = self._product()
            terms.append(term if sign.kind == "+" else _call("-", [term], sign.at))
        return _call("+", terms, terms[0].at)

    def _product(self) -> Node:
        node = self._signed()
        while sign := self._take("*", "/"):
            node = _call(sign.kind, [node, self._signed()], sign.at)
        return node

    def _signed(self) -> Node:
        if sign := self._take("+", "-"):
            return _call(sign.kind, [self._nested(self._signed)], sign.at)
        base = self._atom()
        sign = self._take("**")
        return _call("**", [base, self._nested(self._signed)], sign.at) if sign else base

    def _atom(self) -> Node:
        if token := self._take("number"):
            return Constant(float(token.text.replace("_", "")), token.at)
        if token := self._take("text"):
            return Constant(token.text[1:-1], token.at)
        if token := self._take("name", "quoted"):
            return self._function(token) if self._take("(") else Name(token.text, token.at)
        self.expect("(", "a number, a name or a bracket")
        node = self._nested(self.disjunction)
        self.expect(")", "a closing bracket")
        return node

    def _function(self, name: _Token) -> Node:
        if name.text not in FUNCTIONS:
            raise Mistake(f"there is no function {name.text[:EXCERPT]!r}; {hint(name.text, FUNCTIONS)}", name.at)
        arguments = self._listed(")")
        if (len(arguments) == 1) != (name.text == "abs"):
            raise Mistake(f"{name.text} takes {'one number' if name.text == 'abs' else 'two numbers or more'}", name.at)
        return _call(name.text, arguments, name.at)

    def _listed(self, closing: str) -> list[Node]:
        members = [self._nested(self.disjunction)]
        while self._take(",") and self._ahead[-1].kind != closing:
            members.append(self._nested(self.disjunction))
        self.expect(closing, f"a comma or {closing}")
        return members

    def _joined(self, word: str, rule: Callable[[], Node]) -> Node:
        parts = [rule()]
        while self._take(word):
            parts.append(rule())
        return _call(word, parts, parts[0].at)

    def _nested(self, rule: Callable[[], Node]) -> Node:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            _too_deep(self._ahead[-1].at)
        node = rule()
        self._depth -= 1
        return node

    def _take(self, *kinds: str) -> _Token | None:
        return self._ahead.pop() if self._ahead[-1].kind in kinds else None

    def expect(self, kind: str, in_words: str) -> _Token:
        token = self._ahead[-1]
        if token.kind == kind:
            return self._ahead.pop()
        found = "the end" if token.kind == "end" else repr(token.text[:EXCERPT])
        advice = "; a name with spaces goes in backticks" if token.kind == "name" else ""
        raise Mistake(f"expected {in_words}, got {found}{advice}", token.at)


def _compared(left: Node, sign: _Token, right: Node) -> Node:
    """By `<`, `<=` and `==` alone."""
    if sign.kind == "!=":
        return _call("not", [_call("==", [left, right], sign.at)], sign.at)
    operands = [right, left] if sign.kind in (">", ">=") else [left, right]
    return _call(sign.kind.replace(">", "<"), operands, sign.at)


def number_in(node: Node) -> float | None:
    """That of a number as it is written, with any minus sign; None for anything else."""
    match node:
        case Constant(float(number)):
            return number
        case Call("-", (Constant(float(number)),)):
            return -number
    return None
