"""The OpenAPI document as a page that needs no script."""

from typing import Any

from p4fabric_lab.console import Grid
from p4fabric_lab.report.layout import arrange, render
from p4fabric_lab.results.parts import Line, Part, Section

Schema = dict[str, Any]


def render_docs(document: Schema) -> str:
    operations = [
        Section(f"{method.upper()} {path}", _operation(operation))
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]
    types = [
        Section(name, [_fields(schema)])
        for name, schema in document["components"]["schemas"].items()
    ]
    info = document["info"]
    return render(
        "monitoring/web/pages/docs.html.jinja",
        title="API",
        subtitle=f"p4fabric {info['version']}",
        **arrange([Line(info["description"])], [*operations, *types]),
    )


def _operation(operation: Schema) -> list[Part]:
    rows = [
        (f"{each['name']}, in the {each['in']}", _type(each["schema"]), _note(each["schema"]))
        for each in operation.get("parameters", [])
    ]
    if body := operation.get("requestBody"):
        rows.append(("body", _content(body), "As application/json."))
    rows += [
        (
            f"answer {status}",
            _content(response),
            response["description"].replace("Successful Response", ""),
        )
        for status, response in operation["responses"].items()
    ]
    needs = [Line("It needs `Authorization: Bearer TOKEN`.")] if "security" in operation else []
    return [Line(operation["description"]), *needs, Grid(("part", "type", "notes"), rows)]


def _fields(schema: Schema) -> Grid:
    rows = [(name, _type(each), _note(each)) for name, each in schema["properties"].items()]
    return Grid(("field", "type", "notes"), rows)


def _content(message: Schema) -> str:
    kinds = [_type(each["schema"]) for each in message.get("content", {}).values()]
    return ", ".join(kinds) or "text"


def _note(schema: Schema) -> str:
    default = f" By default, {schema['default']}." if "default" in schema else ""
    return f"{schema.get('description', '')}{default}"


def _type(schema: Schema) -> str:
    match schema:
        case {"$ref": str(reference)}:
            return reference.rpartition("/")[2]
        case {"anyOf": choices}:
            return " or ".join(map(_type, choices))
        case {"enum": values}:
            return " | ".join(values)
        case {"prefixItems": items}:
            return f"[{', '.join(map(_type, items))}]"
        case {"items": item}:
            return f"list of {_type(item)}"
    return str(schema.get("type", "any"))
