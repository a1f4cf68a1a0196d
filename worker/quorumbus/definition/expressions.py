"""jq, compiled once, cut off from files and the environment, with numbers kept exact."""

import re
from functools import lru_cache

import jq

from quorumbus import values
from quorumbus.definition.reads import plain_path, top_level_keys
from quorumbus.values import Json

# Modules can only be imported at the very start of a program, so any prelude shuts out files.
_PRELUDE = (
    'def env: {}; {} as $ENV | def input: error("no more inputs"); def inputs: empty; '
    'def modulemeta: error("modules are not available"); def get_search_list: []; '
    'def halt: error("halted"); def halt_error: error; def halt_error($code): error; '
)
_COMPILER_NOISE = re.compile(r"^jq: error: | at <top-level>.*| \(Unix shell quoting issues\?\)")
JQ_TEXT = re.compile(r'"(?:[^"\\]|\\.)*"')
_SYNTAX_FIXES = {
    r"^\s*\d{4}-\d\d-\d\d": """a fixed time is a jq string, as in '"2027-01-04T17:00:00Z"'""",
    r"'": "jq's strings take double quotes",
    r"&&|\|\||!(?!=)": "jq writes `and`, `or` and `| not`",
    r"\$\{": "only steps have `${...}`; write a path, as in `.amount`",
    r"\.\w+-[A-Za-z]": 'put a key that holds `-` in quotes, as in `."check-kyc"`',
}


class ExpressionError(Exception):
    """An expression raised, or a ${...} reference led nowhere."""


class Expression:
    __slots__ = ("_path", "_program", "reads", "source")

    def __init__(self, source: str, binding: str = "") -> None:
        self.source = source
        self.reads = None if binding else top_level_keys(source)
        """The only keys of its input that it can read, or None where that is not certain."""
        self._path = None if binding else plain_path(source)
        self._program = None
        if self._path is None:
            self._compile(binding)

    def __call__(self, subject: Json) -> Json:
        """The expression's first result, or null if it has none."""
        if self._path is not None:
            found = subject
            for key in self._path:
                if found is None:
                    return None
                if not isinstance(found, dict):
                    break  # jq words the error
                found = found.get(key)
            else:
                return found
        if self.reads is not None and isinstance(subject, dict):
            subject = {key: subject[key] for key in self.reads if key in subject}
        try:
            text = (self._program or self._compile("")).input_text(values.encode(subject).decode()).first()
            return values.parse(text.encode())
        except ValueError as error:
            raise ExpressionError(f"`{self.source.strip()}` failed: {error}") from None

    def holds(self, subject: Json) -> bool:
        result = self(subject)
        return result is not None and result is not False

    def _compile(self, binding: str) -> jq._Program:
        # jq keeps a number's digits only while it stays inside jq, so results leave as text.
        try:
            if ")" in self.source:  # it must stand alone, or `.a) | (.b` would reach out of the wrapper
                jq.compile(f"{_PRELUDE}{binding}\n{self.source}")
            self._program = jq.compile(f"{_PRELUDE}{binding}[first(\n{self.source}\n)][0] | tojson")
        except ValueError as error:
            cause = _COMPILER_NOISE.sub("", str(error).splitlines()[0])
            code = JQ_TEXT.sub("", self.source)
            fix = next((f"; {fix}" for sign, fix in _SYNTAX_FIXES.items() if re.search(sign, code)), "")
            raise ValueError(f"`{self.source.strip()}` is not valid jq: {cause}{fix}") from None
        return self._program


@lru_cache(maxsize=16_384)
def compile_jq(source: str, binding: str = "") -> Expression:
    """`binding` is jq that runs first, to name values for `source`."""
    return Expression(source, binding)
