"""The JSON Schema of a study file, for editors."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from credcov.config import schema
from credcov.config.resolver import Kinds

_RANGE = {
    "type": "object",
    "properties": {key: {"type": "number"} for key in ("from", "to", "by")},
    "required": ["from", "to"],
    "additionalProperties": False,
}


class _Generator(GenerateJsonSchema):
    def list_schema(self, list_schema: Any) -> JsonSchemaValue:
        """A study file may give any list as its one item, and a list of numbers as a range."""
        array = super().list_schema(list_schema)
        return {"anyOf": [array, array["items"], _RANGE]}


def build_json_schema(kinds: Kinds) -> dict[str, Any]:
    models = (schema.FileKeys, schema.StudyKeys, schema.TruthKeys, schema.MethodKeys)
    models += (schema.FunctionKeys, schema.ResourceKeys, schema.StoppingKeys, schema.SearchKeys)  # type: ignore[assignment]
    _, generated = models_json_schema(
        [(m, "validation") for m in models], schema_generator=_Generator
    )
    definitions = generated["$defs"]

    def build_reference(name: str) -> dict[str, str]:
        return {"$ref": f"#/$defs/{name}"}

    # The models validate these sections one by one, so that an error can name its key.
    study, root = definitions["StudyKeys"]["properties"], definitions.pop("FileKeys")
    root["properties"]["studies"]["additionalProperties"] = build_reference("StudyKeys")
    definitions["MethodKeys"]["properties"]["resources"] |= build_reference("ResourceKeys")
    for role, model in (("truth", "TruthKeys"), ("method", "MethodKeys")):
        study[f"{role}s"]["additionalProperties"] = build_reference(model)
        definitions[model]["properties"]["kind"]["enum"] = sorted(kinds[role])  # type: ignore[index]
    study["replicates"]["anyOf"] = [
        {"type": "integer", "minimum": 1},
        build_reference("StoppingKeys"),
    ]
    study["search"]["anyOf"] = [build_reference("SearchKeys")]
    for name in ("estimand", "score", "test_quantities"):
        study[name] |= build_reference("FunctionKeys")
    study["report"]["anyOf"] = [
        build_reference("FunctionKeys"),
        {"type": "array", "items": build_reference("FunctionKeys")},
    ]
    return {"$schema": _Generator.schema_dialect, **root, "$defs": definitions}
