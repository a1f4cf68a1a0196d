"""What a jq expression can read, told from its text, so that it need not see or await the rest."""

import json
import re

_WORD = r"[A-Za-z_][A-Za-z0-9_]*"
_STRING = r'"[^"\\\n]*"'
_FIELD = rf"\.(?:{_WORD}|{_STRING})"
_PATH = re.compile(rf"(?:{_FIELD})+")
_TOKEN = re.compile(
    rf"\s*(?:(?P<field>{_FIELD})(?:{_FIELD})*|(?P<string>{_STRING})|(?P<label>{_WORD}\s*:)"
    rf"|(?P<word>{_WORD})|(?P<inert>\d+(?:\.\d+)?(?![\w.])|[=!<>]=|//(?!=)|[-+*/%<>](?!=)|[,:])"
    r"|(?P<open>[(\[{])|(?P<close>[)\]}])|(?P<pipe>\|(?!=))|(?P<other>\S))"
)
_INERT_WORDS = {"and", "or", "true", "false", "null"}
_UNFOLLOWABLE = re.compile(r"\\|#|\bnow\b")  # escapes, comments, and a result that changes by itself


def plain_path(source: str) -> tuple[str, ...] | None:
    """The keys of an expression that is only a path, such as `.data."trade.id"`."""
    if not _PATH.fullmatch(source.strip()):
        return None
    return tuple(_key(field) for field in re.findall(_FIELD, source))


def top_level_keys(source: str) -> frozenset[str] | None:
    """None unless everything that sees the input itself is a field, a literal or an operator."""
    if _UNFOLLOWABLE.search(source):
        return None
    keys = set()
    brackets: list[str] = []
    piped_at: int | None = None  # what follows a pipe sees only the pipe's left side
    for token in _TOKEN.finditer(source):
        kind = token.lastgroup
        text = token[kind or 0]
        if kind == "open":
            brackets.append(text)
        elif kind == "close":
            if piped_at == len(brackets):
                piped_at = None
            del brackets[-1:]
        elif piped_at is not None:
            if piped_at == len(brackets) and kind != "string" and text.endswith(":"):
                return None  # the end of a slice sees the input again
        elif kind == "pipe" and brackets[-1:] != ["{"]:
            piped_at = len(brackets)
        elif kind in ("field", "string"):  # {"a"} is short for {"a": .a}
            keys.add(_key(text))
        elif brackets[-1:] == ["{"] and kind == "word":
            if text not in _INERT_WORDS:
                return None
            keys.add(text)
        elif not (kind == "inert" or text in _INERT_WORDS or (kind == "label" and brackets[-1:] == ["{"])):
            return None
    return frozenset(keys)


def _key(field: str) -> str:
    name = field.removeprefix(".")
    return str(json.loads(name, strict=False)) if name.startswith('"') else name
