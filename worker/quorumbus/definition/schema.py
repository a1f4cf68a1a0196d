"""The JSON Schema of definition files, for editors. Rules that span keys are left to `validate`."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from quorumbus.definition.binding_model import Trigger
from quorumbus.definition.fields import spellings
from quorumbus.definition.file_forms import HEADER_KEYS, HOSTING_KEYS, SCHEMA_KEY
from quorumbus.definition.model import Definition, GoalSet

_MAY_HOLD_HOSTING_KEYS = ("Definition", "Spec", "Binding", "Capability", "Compound", "Worker")


class FileSchema(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        """A file leaves a key out; it does not set it to null."""
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        if schema.get("default") is None:
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)

    def literal_schema(self, schema: core_schema.LiteralSchema) -> JsonSchemaValue:
        """The `enum` is what editors offer; the pattern lets any letter case pass."""
        words = schema["expected"]
        any_case = ("".join(f"[{c.upper()}{c.lower()}]" if c.isalpha() else c for c in w) for w in words)
        return {"anyOf": [{"enum": words}, {"type": "string", "pattern": f"^({'|'.join(any_case)})$"}]}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        result = super().model_schema(schema)
        model: type = schema["cls"]
        properties = result["properties"]
        for usual, *others in spellings(model).values():
            properties |= dict.fromkeys(others, properties[usual])
            if others and usual in result.get("required", ()):
                result["required"].remove(usual)
                result["oneOf"] = [{"required": [key]} for key in (usual, *others)]
        if model is Trigger:
            for key in ("scopeActivated", "contextChange"):
                reference = {"$ref": properties[key].pop("$ref")}
                properties[key]["anyOf"] = [reference, {"type": "null"}]
        if model in (Trigger, GoalSet):
            result |= {"minProperties": 1, "maxProperties": 1}
        if model.__name__ in _MAY_HOLD_HOSTING_KEYS:
            result["patternProperties"] = {f"^({'|'.join(HOSTING_KEYS)})$": {"deprecated": True}}
        return result


def definition_schema() -> dict[str, Any]:
    full = Definition.model_json_schema(schema_generator=FileSchema)
    parts = full.pop("$defs")
    full["properties"][SCHEMA_KEY] = {"type": "string"}
    header = {key: full["properties"][key] for key in (*HEADER_KEYS, SCHEMA_KEY)}
    bare = parts["Spec"] | {"title": "Bare or scenario", "properties": header | parts["Spec"]["properties"]}
    return {
        "$schema": FileSchema.schema_dialect,
        "title": "quorumbus definition",
        "anyOf": [
            full | {"title": "Full"},
            bare | {"anyOf": [{"required": [key]} for key in ("bindings", "steps", "completion")]},
            {"title": "Steps", "type": "array", "minItems": 1, "items": {"$ref": "#/$defs/Step"}},
        ],
        "$defs": parts,
    }
