"""Reads a file of CloudEvents: JSON Lines, a JSON batch, or events one after another in any layout."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

import click

from quorumbus import limits, values
from quorumbus.bus.base import Outgoing
from quorumbus.client.records import command_record, event_record
from quorumbus.definition.problems import DefinitionError, Problem
from quorumbus.events.incoming import RESERVED_TYPES
from quorumbus.events.topics import Topics
from quorumbus.values import JsonObject

_GAP = re.compile(r"[\s,\ufeff]*")
_find_end = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode  # values.parse then reads it exactly


class Entry(NamedTuple):
    place: str
    """FILE:LINE."""
    record: Outgoing


def read_events(path: str, topics: Topics, *, topic: str | None = None, commands: bool) -> list[Entry]:
    """Raises DefinitionError for any bad event, so that a file is used whole or not at all."""
    file, entries, problems = "stdin" if path == "-" else path, [], []
    try:
        for line, text in _pieces(_text_of(path, file), file):
            try:
                event = values.parse(text.encode())
                if commands and _is_reserved(event):
                    record = command_record(event, topics)
                else:
                    record = event_record(event, topic or topics.events)
                entries.append(Entry(f"{file}:{line}", record))
            except ValueError as error:
                problems.append(Problem((), str(error), "", file, line))
                if len(problems) == limits.LISTED_BAD_EVENTS:
                    break
    except DefinitionError as error:
        problems += error.problems
    if problems:
        raise DefinitionError(problems)
    return entries


def _is_reserved(event: JsonObject) -> bool:
    return isinstance(event, dict) and str(event.get("type")).startswith(RESERVED_TYPES)


def _text_of(path: str, file: str) -> str:
    try:
        with click.open_file(path, "rb") as stream:
            raw: bytes = stream.read()
        return raw.decode(json.detect_encoding(raw))
    except OSError as error:
        problem = Problem((), f"cannot be read: {error.strerror}", "check the path", file)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = Problem((), f"not {error.encoding.upper()} text", "save it as UTF-8", file, line)
    raise DefinitionError([problem])


def _pieces(text: str, file: str) -> Iterator[tuple[int, str]]:
    """The line and the text of each value at the top level, or in a batch."""
    line, counted, position, batch_line = 1, 0, 0, None
    while (position := _after_gap(text, position)) < len(text):
        line, counted = line + text.count("\n", counted, position), position
        if text[position] == ("]" if batch_line else "["):
            position, batch_line = position + 1, None if batch_line else line
            continue
        try:
            end = _find_end(text, position)[1]
        except json.JSONDecodeError as error:
            where = f"at line {error.lineno}, column {error.colno}"
            cause = f"not valid JSON: {error.msg.removesuffix(' at')} {where}"
            raise DefinitionError([Problem((), cause, "", file, line)]) from None
        except RecursionError:
            cause = f"nested deeper than {limits.JSON_DEPTH} levels"
            raise DefinitionError([Problem((), cause, "", file, line)]) from None
        yield line, text[position:end]
        position = end
    if batch_line:
        raise DefinitionError(
            [Problem((), "the batch has no closing `]`", "is it cut short?", file, batch_line)]
        )


def _after_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position
