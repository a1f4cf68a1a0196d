"""YAML 1.2 and JSON files as plain JSON values that remember their lines.

PyYAML only parses here. Its composer recurses without bound, keeps the last of duplicate keys and
resolves scalars as YAML 1.1 does (`on` is true), so values are built straight from its events.
"""

import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import yaml

from quorumbus import limits, values
from quorumbus.definition.problems import DefinitionError, KeyPath, Problem
from quorumbus.values import Json

_WORDS = dict.fromkeys(("", "~", "null", "Null", "NULL")) | {
    spell(str(truth)): truth for truth in (True, False) for spell in (str, str.lower, str.upper)
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?[0-9]+)|(?P<based>0o[0-7]+|0x[0-9a-fA-F]+)"
    r"|(?P<fraction>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<endless>[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))"
)
_TEXT_TAGS = ("!", "tag:yaml.org,2002:str")
_VALUE_TAGS = tuple(f"tag:yaml.org,2002:{kind}" for kind in ("int", "float", "bool", "null"))
_TAGS = {None, *_TEXT_TAGS, *_VALUE_TAGS, "tag:yaml.org,2002:map", "tag:yaml.org,2002:seq"}
# JSON writers escape an emoji as two halves, which libyaml refuses.
_ESCAPED_PAIR = re.compile(rb"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE)
_TOO_DEEP = (
    f"nested deeper than the limit of {limits.DEFINITION_DEPTH} levels",
    f"flatten it (steps may nest {limits.STEP_DEPTH} deep)",
)
_SYNTAX_FIXES = {
    rb"^ *\t": "indent with spaces, not tabs",
    "\u00a0".encode(): "replace the no-break spaces with plain ones",
    rb"^\s*```": "remove the ``` lines",
    rb"^\s*//": "start a comment with `#`, not `//`",
    rb"[\[{].*[\s\[,]\$\{": 'inside brackets or braces, quote a reference, as in "${params.x}"',
    rb"": "check the indentation, and quote text that holds `: `, ` #`, brackets or braces",
}


@dataclass(slots=True)
class _Node:
    line: int
    value: Json
    text: str | None = None
    """A scalar as it was typed."""
    members: Any = None
    """A map's nodes by key, or a list's by index."""
    nodes: int = 1
    characters: int = 0
    height: int = 0
    is_merge_key: bool = False


class Document:
    def __init__(self, file: str, root: _Node) -> None:
        self.file = file
        self.value: Json = root.value
        self._root = root

    def line(self, path: KeyPath) -> int:
        """The line of the value at `path`, or of the nearest one around it."""
        return self._nearest(path).line

    def text(self, path: KeyPath) -> str | None:
        """A scalar as it was typed: `1.10` as a version is not `1.1`."""
        return self._nearest(path).text

    def place(self, problem: Problem) -> Problem:
        return replace(problem, file=self.file, line=self.line(problem.path))

    def _nearest(self, path: KeyPath) -> _Node:
        node = self._root
        for part in path:
            if part not in (node.members or ()):
                break
            node = node.members[part]
        return node


def read_yaml(path: str | os.PathLike[str]) -> Document:
    """Raises DefinitionError if the file cannot be read, is malformed or is past a limit."""
    file = os.fspath(path)
    try:
        with open(file, "rb") as stream:
            return parse_yaml(stream.read(limits.DEFINITION_BYTES + 1), file)
    except OSError as error:
        problem = Problem((), f"cannot be read: {error.strerror}", "check the path", file)
        raise DefinitionError([problem]) from None


def parse_yaml(data: bytes, file: str) -> Document:
    if len(data) > limits.DEFINITION_BYTES:
        cause = f"is over the limit of {limits.DEFINITION_BYTES:,} bytes"
        raise DefinitionError([Problem((), cause, "split it", file)])
    if re.match(rb"\W*\{\s*\"|\W*\[\s*\{\s*\"", data[:200]):
        data = _ESCAPED_PAIR.sub(lambda m: json.loads(b'"%s"' % m[1]).encode() if m[1] else m[0], data)
    composer = _Composer(file)
    try:
        root = composer.compose(yaml.parse(data, Loader=yaml.CSafeLoader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if "nesting depth" in str(error.problem):  # newer libyaml looks ahead, and so notices first
            raise composer.refusal(line, *_TOO_DEEP) from None
        context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        nearby = data.splitlines()[max(line - 2, 0) : line] or [b""]
        fix = next(fix for sign, fix in _SYNTAX_FIXES.items() if any(re.search(sign, at) for at in nearby))
        raise composer.refusal(line, f"not valid YAML: {error.problem}{context}", fix) from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise composer.refusal(line, f"not readable text: {error.reason}", "save the file as UTF-8") from None
    if composer.problems:
        raise DefinitionError(composer.problems)
    return Document(file, root)


def plain_value(text: str) -> Json:
    """What an unquoted scalar means in the YAML 1.2 core schema. Raises ValueError if JSON lacks it."""
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER.fullmatch(text)
    if number is None:
        return text
    if number["endless"] or len(text) > limits.NUMBER_DIGITS:
        raise ValueError(text)
    return values.exact_number(text) if number["fraction"] else int(text, 0 if number["based"] else 10)


@dataclass(slots=True)
class _Open:
    """A map or a list whose end is still to come."""

    node: _Node
    anchor: str | None
    key: _Node | None = None
    merged: _Node | None = None


class _Composer:
    def __init__(self, file: str) -> None:
        self.problems: list[Problem] = []
        self._file = file
        self._anchors: dict[str, _Node] = {}
        self._open = [_Open(_Node(1, [], members={}), None)]  # the stream, as a list of documents
        self._nodes = 0
        self._characters = 0

    def compose(self, events: Iterable[Any]) -> _Node:
        for event in events:
            line = event.start_mark.line + 1
            if getattr(event, "tag", None) not in _TAGS:
                self._note(line, f"the tag `{event.tag}` is not supported", "remove it, or quote the text")
            if isinstance(event, yaml.ScalarEvent):
                self._add(self._counted(self._scalar(event, line)), event.anchor)
            elif isinstance(event, yaml.AliasEvent):
                self._add(self._alias(str(event.anchor), line), None)
            elif isinstance(event, yaml.CollectionStartEvent):
                empty: Json = {} if isinstance(event, yaml.MappingStartEvent) else []
                self._open.append(_Open(self._counted(_Node(line, empty, None, {}, height=1)), event.anchor))
            elif isinstance(event, yaml.CollectionEndEvent):
                closed = self._open.pop()
                self._merge(closed)
                self._add(closed.node, closed.anchor)
        documents: list[_Node] = [n for n in self._open[0].node.members.values() if n.value is not None]
        if len(documents) > 1:
            self._note(documents[1].line, "a second document starts here", "give each its own file")
        return documents[0] if documents else _Node(1, None)

    def refusal(self, line: int, cause: str, fix: str) -> DefinitionError:
        self._note(line, cause, fix)
        return DefinitionError(self.problems)

    def _note(self, line: int, cause: str, fix: str) -> None:
        self.problems.append(Problem((), cause, fix, self._file, line))

    def _scalar(self, event: yaml.ScalarEvent, line: int) -> _Node:
        value = text = event.value
        if event.tag in _VALUE_TAGS or not (event.style or event.tag):
            try:
                value = plain_value(text)
                if text in ("NaN", "Infinity", "-Infinity") and self._file.lower().endswith(".json"):
                    raise ValueError(text)  # some JSON writers emit these for numbers
            except (ValueError, ArithmeticError):
                self._note(line, f"`{text[:40]}` is not a number that JSON can hold", "quote it")
        return _Node(line, value, text, characters=len(text), is_merge_key=text == "<<" and not event.style)

    def _alias(self, name: str, line: int) -> _Node:
        if name not in self._anchors:
            raise self.refusal(line, f"`*{name}` names no anchor", f"put `&{name}` on an earlier value")
        node = self._counted(replace(self._anchors[name], line=line))
        if node.members is not None:
            node.value = values.copy(node.value)
        return node

    def _counted(self, node: _Node) -> _Node:
        self._nodes += node.nodes
        self._characters += node.characters
        if self._nodes > limits.DEFINITION_NODES or self._characters > limits.DEFINITION_BYTES:
            limit = f"{limits.DEFINITION_NODES:,} values or {limits.DEFINITION_BYTES:,} characters"
            raise self.refusal(node.line, f"over the limit of {limit}, with aliases expanded", "split it")
        if len(self._open) - 1 + node.height > limits.DEFINITION_DEPTH:
            raise self.refusal(node.line, *_TOO_DEEP)
        return node

    def _add(self, node: _Node, anchor: str | None) -> None:
        if anchor:
            self._anchors[anchor] = node
        inside = self._open[-1]
        parent = inside.node
        parent.nodes += node.nodes
        parent.characters += node.characters
        parent.height = max(parent.height, node.height + 1)
        if isinstance(parent.value, list):
            parent.members[len(parent.value)] = node
            parent.value.append(node.value)
        elif inside.key is None:
            inside.key = node
        else:
            self._put(inside, inside.key, node)
            inside.key = None

    def _put(self, inside: _Open, key: _Node, node: _Node) -> None:
        node.line = key.line
        first = inside.merged if key.is_merge_key else inside.node.members.get(key.text)
        if key.text is None:
            self._note(key.line, "a map or a list stands where a key belongs", "quote it if it is text")
        elif first:
            cause = f"duplicate key `{key.text}`, first on line {first.line}"
            self._note(key.line, cause, "keep one of them, or start a new list entry with `- `")
        elif key.is_merge_key:
            inside.merged = node
        else:
            inside.node.members[key.text] = node
            inside.node.value[key.text] = node.value

    def _merge(self, closed: _Open) -> None:
        """A map's own keys win over merged ones, and earlier merged maps over later."""
        if (merged := closed.merged) is None:
            return
        is_list = isinstance(merged.value, list)
        for index, source in enumerate(merged.members.values() if is_list else [merged]):
            content = merged.value[index] if is_list else merged.value
            if not isinstance(content, dict):
                self._note(merged.line, "`<<` takes a map or a list of maps", "write `<<: *anchor`")
                continue
            for key, value in content.items():
                closed.node.value.setdefault(key, value)
                closed.node.members.setdefault(key, source.members[key])
