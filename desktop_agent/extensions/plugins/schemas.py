"""JSON Schemas from the syntax of type hints."""

import ast
import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

LARGEST = 4000  # characters of one class's schema; classes within classes multiply

Schema = dict[str, Any]
Field = tuple[str, ast.expr | None, ast.expr | None]  # its name, hint and default

_BUILT_IN: dict[str, Schema] = {
    **{name: {"type": "string"} for name in ("str", "Path", "date", "datetime")},
    **{
        name: {"type": "array", "items": {}}
        for name in ("list", "List", "set", "Sequence", "tuple")
    },
    **{name: {"type": "object"} for name in ("dict", "Dict", "Mapping")},
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "bool": {"type": "boolean"},
}


class SchemaBuilder:
    """Turns type hints into JSON Schemas.

    A type that only running the file would reveal is left open, and checked at the call.
    """

    def __init__(self, module: ast.Module) -> None:
        self._known = dict(_BUILT_IN)
        for node in module.body:
            if isinstance(node, ast.ClassDef):
                schema = self._class(node)
                self._known[node.name] = schema if len(json.dumps(schema)) <= LARGEST else {}

    def fields(self, fields: Iterable[Field]) -> Schema:
        properties, required = {}, []
        for name, hint, default in fields:
            properties[name] = self._schema(hint)
            if default is None:
                required.append(name)
            elif (value := scalar(default)) not in (None, ""):
                properties[name]["default"] = value
        return {"type": "object", "properties": properties, "required": required}

    def _class(self, node: ast.ClassDef) -> Schema:
        bases = [name_of(base) for base in node.bases]
        if any(base.endswith("Enum") for base in bases):
            values = [scalar(line.value) for line in node.body if isinstance(line, ast.Assign)]
            return {"enum": values} if values and None not in values else {}
        if bases not in ([], ["BaseModel"], ["TypedDict"]):  # it may inherit fields
            return {}
        lines = (line for line in node.body if isinstance(line, ast.AnnAssign))
        return self.fields((name_of(line.target), line.annotation, line.value) for line in lines)

    def _schema(self, hint: ast.expr | None) -> Schema:
        match hint:
            case ast.Constant(str(text)):
                with suppress(SyntaxError, ValueError):
                    return self._schema(ast.parse(text, mode="eval").body)
            case ast.BinOp(left, ast.BitOr(), right):
                return self._either([left, right])
            case ast.Subscript(outer, inner):
                parts = inner.elts if isinstance(inner, ast.Tuple) else [inner]
                if name_of(outer) == "Literal":
                    return {"enum": [scalar(part) for part in parts]}
                if name_of(outer) in ("Union", "Optional", "Annotated"):
                    return self._either(parts if name_of(outer) == "Union" else parts[:1])
                if (schema := self._schema(outer)).get("type") == "array" and len(parts) == 1:
                    schema["items"] = self._schema(inner)
                return schema
        return dict(self._known.get(name_of(hint), {}))

    def _either(self, hints: list[ast.expr]) -> Schema:
        given = (h for h in hints if not (isinstance(h, ast.Constant) and h.value is None))
        schemas = list(map(self._schema, given))
        return {"anyOf": schemas} if len(schemas) > 1 else next(iter(schemas), {})


def name_of(node: ast.expr | None) -> str:
    """The last word of `a`, `x.a` or `"a"`."""
    match node:
        case ast.Name(name) | ast.Attribute(_, name) | ast.Constant(str(name)):
            return name
    return ""


def scalar(node: ast.expr | None) -> str | float | None:
    with suppress(ValueError, TypeError):
        value = ast.literal_eval(node) if node else None
        if isinstance(value, str | int) or (isinstance(value, float) and abs(value) < 1e300):
            return value
    return None
