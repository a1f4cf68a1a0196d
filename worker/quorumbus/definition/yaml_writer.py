"""A definition as YAML that loads back equal."""

from decimal import Decimal
from typing import Any

import yaml

from quorumbus.definition.model import Definition
from quorumbus.definition.yaml_reader import plain_value

_TEXT = "tag:yaml.org,2002:str"


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        """The emitter quotes text that would resolve to another tag, so resolve as YAML 1.2 does."""
        if kind is not yaml.ScalarNode or not implicit[0]:
            return str(super().resolve(kind, value, implicit))
        try:
            meaning = plain_value(value)
        except (ValueError, ArithmeticError):
            meaning = 0.0
        if isinstance(meaning, str):
            return "tag:yaml.org,2002:merge" if value == "<<" else _TEXT
        return str(self.represent_data(meaning).tag)


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    return dumper.represent_scalar(_TEXT, text, style="|" if "\n" in text else None)


def _decimal(dumper: _Dumper, number: Decimal) -> yaml.Node:
    kind = "int" if number.as_tuple().exponent == 0 else "float"
    return dumper.represent_scalar(f"tag:yaml.org,2002:{kind}", str(number))


_Dumper.add_representer(str, _text)
_Dumper.add_representer(Decimal, _decimal)


def to_yaml(definition: Definition) -> str:
    """In the full form, with every key that has its default left out."""
    value = {"name": definition.name} | definition.model_dump(exclude_defaults=True)
    return dump_yaml(value)


def dump_yaml(value: object, *, compact: bool = False) -> str:
    """YAML that reads back equal. `compact` puts each innermost map or list on one line."""
    style = None if compact else False
    return yaml.dump(
        value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=style, width=110
    )
