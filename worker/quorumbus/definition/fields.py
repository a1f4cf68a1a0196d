"""The base class and the field types that all definition models share."""

import re
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Generic, Literal, TypeVar

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    WithJsonSchema,
)
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema

from quorumbus import times
from quorumbus.definition.expressions import JQ_TEXT, compile_jq

FROM_FILE = {"from_file": True}
"""The validation context in which shorthands that only Python has are refused."""


class Model(BaseModel):
    """Files spell keys in camelCase; Python spells them in snake_case."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        defer_build=True,
        extra="forbid",
        frozen=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        validate_by_name=True,
    )


class Described(Model):
    description: str | None = None
    """For people; it changes nothing."""


Stored = TypeVar("Stored")
Shorthand = TypeVar("Shorthand")

if TYPE_CHECKING:

    class Accepts(Generic[Stored, Shorthand]):
        """Tells a type checker that a field is read as `Stored`, and may also be given as `Shorthand`."""

        def __get__(self, model: object, owner: object) -> Stored: ...
        def __set__(self, model: object, value: Stored | Shorthand) -> None: ...

else:

    class Accepts:
        def __class_getitem__(cls, types):
            return types[0]


def default(value: object = None) -> Any:
    """The default of an `Accepts` field, which a type checker would not take for a descriptor."""
    return value


@cache
def spellings(model: type[BaseModel]) -> dict[str, tuple[str, ...]]:
    """Each field's keys in a file, the usual one first."""
    model.model_rebuild()
    found = {}
    for name, field in model.model_fields.items():
        alias = field.validation_alias or name
        found[name] = tuple(map(str, alias.choices if isinstance(alias, AliasChoices) else [alias]))
    return found


def _duration(value: object) -> str:
    if isinstance(value, timedelta):
        value = f"{value // timedelta(milliseconds=1)}ms"
    return times.format_duration(times.parse_duration(value))


def _jq(source: str) -> str:
    compile_jq(source)
    return source


def _not_an_assignment(source: str) -> str:
    """`.hit = false` is valid jq, and gives an object, so as a test it would let everything pass."""
    if re.fullmatch(r"[^=|(\[{#]*(\[\d*\][^=|(\[{#]*)*(?<![!<>])=(?!=)[^|]*", JQ_TEXT.sub("", source)):
        raise ValueError(f"`{source.strip()}` assigns, and so always holds; compare with `==`")
    return source


def _literal_as_text(value: object) -> object:
    """YAML reads `when: true` as a boolean, and it is a fine expression too."""
    return str(value).lower() if isinstance(value, bool) else value


def _upper(value: object) -> object:
    return value.upper() if isinstance(value, str) else value


def _lower(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


Upper = BeforeValidator(_upper)
Lower = BeforeValidator(_lower)

NAME_PATTERN = r"^\w[\w.\- ]*$"
NAME_RULE = "start with a letter or digit, and use only letters, digits, spaces, `_`, `.` and `-`"
Name = Annotated[str, Field(pattern=NAME_PATTERN, max_length=200)]
Text = Annotated[str, Field(min_length=1)]
Version = Annotated[str, Field(coerce_numbers_to_str=True), WithJsonSchema({"type": ["string", "number"]})]
Count = Annotated[int, Field(ge=1, strict=True)]
_DURATION_SHAPE = r"^((\d+(\.\d+)?(ms|[dhms]) ?)+|[Pp]([Tt]?\d+(\.\d+)?[WDHMSwdhms])+)$"
Duration = Annotated[
    str,
    BeforeValidator(_duration),
    WithJsonSchema({"type": "string", "pattern": _DURATION_SHAPE, "examples": ["30s", "1h30m", "PT48H"]}),
]
OptionalDuration = Accepts[Duration | None, timedelta]
_TextOrLiteral = BeforeValidator(_literal_as_text, json_schema_input_type=str | bool)
Jq = Annotated[str, _TextOrLiteral, AfterValidator(_jq)]
JqTest = Annotated[Jq, AfterValidator(_not_an_assignment)]
Condition = Annotated[str, _TextOrLiteral, AfterValidator(_not_an_assignment)]
"""jq in which each ${...} is bound as a value."""
Template = Any
"""Any JSON value, whose strings may hold ${...}."""

OnThreshold = Annotated[Literal["KEEP", "CANCEL"], Upper]
Participation = Annotated[Literal["PARTICIPANT", "COMPANION"], Upper]
Strategy = Annotated[Literal["choreography", "sequential"], Lower]


class Retry(Model):
    max: Count = 1
    """Attempts in all."""
    delay: Accepts[Duration, timedelta] = default("1s")
    """The pause after the first failed attempt."""
    backoff: Annotated[Literal["fixed", "exponential", "exponential-with-jitter"], Lower] = "fixed"
    """`exponential` doubles the pause each time."""
    max_delay: OptionalDuration = default()
    """The longest pause."""


def shorthand(key: str, kind: type) -> BeforeValidator:
    """Lets a scalar stand for the map that holds it under `key`."""
    return ScalarForMap(lambda value: {key: value} if isinstance(value, kind) else value, kind)


class ScalarForMap(BeforeValidator):
    """Its JSON Schema takes the scalar as well as the map."""

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return BeforeValidator(self.func, self.json_schema_input_type | source).__get_pydantic_core_schema__(
            source, handler
        )


RetryField = Annotated[Retry, shorthand("max", int)]
OptionalRetry = Accepts[RetryField | None, int]
