"""The keys of a JSON value, or of what a JSON Schema describes, as paths such as `results[].eval.score`."""


def value_paths(value, path=""):
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            # The words of a tool's own schema are not keys of ours.
            if not (key == "parameters" and "properties" in (item or ())):
                yield from value_paths(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            # Events and the parts of a message have other keys for each type.
            kind = item.get("type") if isinstance(item, dict) else None
            yield from value_paths(item, f"{path}[{kind if isinstance(kind, str) else ''}]")


def schema_paths(schema, document, path="", inside=()):
    """With each allowed constant as `path=value`. References are followed, since their names are no contract."""
    if not isinstance(schema, dict):
        return
    if (reference := schema.get("$ref")) and reference not in inside:
        target = document
        for step in reference.split("/")[1:]:
            target = target[step]
        yield from schema_paths(target, document, path, (*inside, reference))
    for value in [*schema.get("enum", ()), *([schema["const"]] if "const" in schema else [])]:
        yield f"{path}={value}"
    for key, part in schema.get("properties", {}).items():
        yield f"{path}.{key}"
        yield from schema_paths(part, document, f"{path}.{key}", inside)
    for keyword, step in (("items", "[]"), ("additionalProperties", ".*")):
        yield from schema_paths(schema.get(keyword), document, path + step, inside)
    for part in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
        yield from schema_paths(part, document, path, inside)
    if "then" in schema:
        kind = schema["then"].get("properties", {}).get("type", {}).get("const", "")
        yield from schema_paths(schema["then"], document, f"{path}({kind})", inside)
