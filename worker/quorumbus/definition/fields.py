"""The base class and the field types that all definition models share."""

from datetime import timedelta
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from quorumbus import times
from quorumbus.definition.expressions import compile_jq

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
Version = Annotated[str, Field(coerce_numbers_to_str=True)]
Count = Annotated[int, Field(ge=1, strict=True)]
Duration = Annotated[str, BeforeValidator(_duration)]
Jq = Annotated[str, BeforeValidator(_literal_as_text), AfterValidator(_jq)]
Condition = Annotated[str, BeforeValidator(_literal_as_text)]
"""jq in which each ${...} is bound as a value."""
Template = Any
"""Any JSON value, whose strings may hold ${...}."""

OnThreshold = Annotated[Literal["KEEP", "CANCEL"], Upper]
Participation = Annotated[Literal["PARTICIPANT", "COMPANION"], Upper]
Strategy = Annotated[Literal["choreography", "sequential"], Lower]


class Retry(Model):
    max: Count = 1
    """Attempts in all."""
    delay: Duration = "1s"
    backoff: Annotated[Literal["fixed", "exponential", "exponential-with-jitter"], Lower] = "fixed"
    max_delay: Duration | None = None


def shorthand(key: str, kind: type) -> BeforeValidator:
    """Lets a scalar stand for the map that holds it under `key`."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, kind) else value)


RetryField = Annotated[Retry, shorthand("max", int)]
