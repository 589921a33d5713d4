"""What each service is documented to refuse, in the form of its errors. Each gives None for a request that it takes.

OpenAI: the guide to Structured Outputs, and the parameters in its SDK. Gemini: `response_json_schema` in its SDK.
"""

import json

OPENAI_KEYWORDS = {"type", "enum", "const", "anyOf", "$ref", "$defs", "title", "description", "pattern", "format"}
OPENAI_KEYWORDS |= {"multipleOf", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
OPENAI_KEYWORDS |= {"items", "minItems", "maxItems", "properties", "required", "additionalProperties"}
GEMINI_KEYWORDS = {"$id", "$defs", "$ref", "$anchor", "type", "format", "title", "description", "enum", "items"}
GEMINI_KEYWORDS |= {"prefixItems", "minItems", "maxItems", "minimum", "maximum", "anyOf", "oneOf", "properties"}
GEMINI_KEYWORDS |= {"additionalProperties", "required", "propertyOrdering"}


def openai_error(status, message, code=None):
    return status, {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": code}}


def gemini_error(status, message):
    return status, [{"error": {"code": status, "message": message, "status": "INVALID_ARGUMENT"}}]


def openai(request):
    """As for a reasoning model."""
    if "max_tokens" in request:
        message = "Unsupported parameter: 'max_tokens' is not supported with this model."
        return openai_error(400, f"{message} Use 'max_completion_tokens' instead.", "unsupported_parameter")
    if request.get("temperature", 1) != 1:
        message = "Unsupported value: 'temperature' does not support 0 with this model."
        return openai_error(400, f"{message} Only the default (1) value is supported.", "unsupported_value")
    asked = request.get("response_format", {}).get("json_schema", {})
    if asked.get("strict") and (fault := next(strict_faults(asked["schema"]), None)):
        return openai_error(400, f"Invalid schema for response_format 'reply': {fault}")
    return None


def strict_faults(schema):
    parts = list(walk(schema))
    names = [name for _, part in parts for name in (*part.get("properties", ()), *part.get("$defs", ()))]
    choices = [choice for _, part in parts for choice in part.get("enum", ())]
    if schema.get("type") != "object" or "anyOf" in schema:
        yield "the root must be an object"
    if len(names) > 5000 or len(choices) > 1000 or len(json.dumps([names, choices])) > 120_000:
        yield "it is too large"
    for level, part in parts:
        yield from (f"'{keyword}' is not permitted" for keyword in part.keys() - OPENAI_KEYWORDS)
        if level > 10:
            yield "nesting exceeds the limit of 10"
        if not part.keys() & {"type", "anyOf", "$ref"}:
            yield "schema must have a 'type' key"
        if part.get("type") == "object" and part.get("additionalProperties") is not False:
            yield "'additionalProperties' is required to be supplied and to be false"
        if set(part.get("required", ())) != set(part.get("properties", ())):
            yield "'required' must include every key in properties"
        firsts = [next(iter(option["properties"])) for option in part.get("anyOf", ()) if option.get("properties")]
        if len(set(firsts)) < len(firsts):
            yield "Objects provided via 'anyOf' must not share identical first keys"


def gemini(request):
    schema = request.get("response_format", {}).get("json_schema", {}).get("schema", {})
    for _, part in walk(schema):
        if unknown := part.keys() - GEMINI_KEYWORDS:
            return gemini_error(400, f'Invalid JSON payload received. Unknown name "{min(unknown)}"')
        if "$ref" in part and not all(keyword.startswith("$") for keyword in part):
            return gemini_error(400, "schema can only contain properties starting with '$' when $ref is present")
    for name, part in schema.get("$defs", {}).items():
        if f"#/$defs/{name}" in required_references(part):
            return gemini_error(400, f"a ref loop of required fields was found at $defs.{name}")
    return None


def required_references(part):
    """Those that no optional property leads to."""
    inner = [part["properties"][name] for name in part.get("required", ())]
    inner += [*part.get("anyOf", ()), *([part["items"]] if "items" in part else [])]
    return {part.get("$ref")}.union(*map(required_references, inner))


def walk(schema, level=0):
    level += schema.get("type") in ("object", "array")
    yield level, schema
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
    for part in (*inner, schema.get("items"), schema.get("additionalProperties")):
        if isinstance(part, dict):
            yield from walk(part, level)
