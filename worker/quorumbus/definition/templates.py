"""${...} in steps. A template is split up once, at load, so that values are never expanded again."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from quorumbus import values
from quorumbus.definition.expressions import JQ_TEXT, ExpressionError, compile_jq
from quorumbus.definition.reads import top_level_keys
from quorumbus.values import Json

ROOTS = ("result", "var", "params", "each", "error", "match", "signal", "channel")
_REFERENCE = re.compile(r"\$\$\{|\$\{([^{}]*(?:\{[^{}]*\}[^{}]*)*)\}|\$\{")

Lookup = Callable[[tuple[str, ...]], Json]
"""Gives the value at a path, or raises LookupError."""


@dataclass(frozen=True, slots=True)
class Reference:
    path: tuple[str, ...]
    default: str | None

    def resolve(self, lookup: Lookup) -> Json:
        try:
            return lookup(self.path)
        except LookupError:
            if self.default is None:
                raise ExpressionError(f"${{{'.'.join(self.path)}}} is missing") from None
        try:
            return values.parse(self.default.encode())
        except values.BadValue:
            return self.default


@dataclass(frozen=True, slots=True)
class _Text:
    parts: tuple[str | Reference, ...]


def drill(value: Json, path: tuple[str, ...]) -> Json:
    """Follows map keys and list indexes. A key may itself hold dots, as event types do."""
    while path:
        if isinstance(value, list) and path[0].isdecimal():
            value, path = value[int(path[0])], path[1:]
            continue
        keys = (".".join(path[:length]) for length in range(1, len(path) + 1))
        key = next((key for key in keys if key in value), None) if isinstance(value, dict) else None
        if key is None:
            raise KeyError(path[0])
        value, path = value[key], path[key.count(".") + 1 :]
    return value


class ValueTemplate:
    """Raises ValueError for a malformed reference."""

    def __init__(self, source: Json) -> None:
        self.references: list[Reference] = []
        self._tree = self._parse(source)

    def render(self, lookup: Lookup) -> Json:
        return _render(self._tree, lookup) if self.references else self._tree

    def _parse(self, source: Json) -> Json:
        if isinstance(source, dict):
            return {key: self._parse(member) for key, member in source.items()}
        if isinstance(source, list):
            return [self._parse(member) for member in source]
        if not isinstance(source, str):
            return source
        parts = tuple(_split(source))
        found = [part for part in parts if isinstance(part, Reference)]
        self.references += found
        if not found:
            return "".join(map(str, parts))
        return parts[0] if len(parts) == 1 else _Text(parts)


class ConditionTemplate:
    """jq over the context, with each reference bound to a variable. Raises ValueError if malformed."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.references: list[Reference] = []
        program = ""
        for part in _split(source):
            if isinstance(part, Reference):
                variable = f"$__values[{len(self.references)}]"
                self.references.append(part)
                in_text = '"' in JQ_TEXT.sub("", program)
                program += f"\\({variable})" if in_text else f"({variable})"
            else:
                program += part
        try:
            self._expression = compile_jq(program, ".[0] as $__values | .[1] | ")
        except ValueError as error:
            raise ValueError(str(error).replace(program.strip(), source.strip())) from None
        self._program = program
        self._reads = top_level_keys(re.sub(r"\$__values\[\d+\]", "null", program))

    def holds(self, lookup: Lookup) -> bool:
        bound = [reference.resolve(lookup) for reference in self.references]
        context = lookup(("params",))
        if self._reads is not None and isinstance(context, dict):
            context = {key: context[key] for key in self._reads if key in context}
        try:
            return self._expression.holds([bound, context])
        except ExpressionError as error:
            raise ExpressionError(str(error).replace(self._program.strip(), self.source.strip())) from None


def _split(text: str) -> Iterator[str | Reference]:
    position = 0
    for found in _REFERENCE.finditer(text):
        if found.start() > position:
            yield text[position : found.start()]
        position = found.end()
        if found[0] == "$${":
            yield "${"
            continue
        if found[1] is None:
            raise ValueError(f"a ${{ in {text!r} is never closed; write $${{ for a literal one")
        name, has_default, default = found[1].partition(":-")
        path = tuple(re.sub(r"\[(\d+)\]", r".\1", name.strip()).split("."))
        if path[0] not in ROOTS or not all(path):
            raise ValueError(f"{found[0]} is not a variable; one starts with {', '.join(ROOTS)}")
        yield Reference(path, default if has_default else None)
    if position < len(text):
        yield text[position:]


def _render(node: Json, lookup: Lookup) -> Json:
    if isinstance(node, Reference):
        return node.resolve(lookup)
    if isinstance(node, _Text):
        return "".join(values.as_text(_render(part, lookup)) for part in node.parts)
    if isinstance(node, dict):
        return {key: _render(member, lookup) for key, member in node.items()}
    if isinstance(node, list):
        return [_render(member, lookup) for member in node]
    return node
