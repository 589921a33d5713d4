"""The tools that MCP offers, made from the service's list of nodes."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mcp import types

from bt_stretch.engine.schema import mapping
from bt_stretch.language.fragments import MOST_LEVELS, MOST_NODES, MOST_ROUNDS

Node = Mapping[str, Any]
"""As `GET /api/nodes` describes it."""

INSTRUCTIONS = (
    "These tools move a Hello Robot Stretch in a home, beside people. A call that moves it returns when the robot is "
    "at rest again, which may take minutes, and reports only what the robot measured. A person may have to say yes "
    "first. Cancelling a call stops the robot, and so does `stop`."
)
_ONLY_READS = types.ToolAnnotations(read_only_hint=True)
_NOTHING = mapping({}, [])
_FRAGMENT = f"""Run several steps as one plan. It is checked before anything moves, and a refusal says what to mend.
A step is a node's name, or an object with that name as its one key: \
{{"do": [{{"say": "Hello."}}, {{"find": {{"target": "cup", "into": "it"}}}}, {{"go_to": "$it"}}, "wave"]}}.
`into` keeps a result, and `$name` uses it. `sequence` and `fallback` take a list of steps.
A plan may have {MOST_NODES} nodes and {MOST_LEVELS} levels, and a loop needs `times`, up to {MOST_ROUNDS}. The nodes:
"""


def tools_for(nodes: Sequence[Node]) -> list[types.Tool]:
    own = list(_own_tools(nodes))
    taken = {tool.name for tool in own}
    return own + [_task_tool(node) for node in nodes if _is_task(node) and node["name"] not in taken]


def _is_task(node: Node) -> bool:
    can_be_called = all(port["schema"] is not None for port in node["parameters"] if port["required"])
    return node["kind"] == "tree" and node["llm"] and can_be_called


def _task_tool(node: Node) -> types.Tool:
    ports = [port for port in node["parameters"] if port["llm"] and port["schema"] is not None]
    properties = {
        port["name"]: port["schema"] | ({} if port["required"] else {"default": port["default"]}) for port in ports
    }
    required = [port["name"] for port in ports if port["required"]]
    return types.Tool(name=node["name"], description=node["summary"], input_schema=mapping(properties, required))


def _own_tools(nodes: Sequence[Node]) -> Iterator[types.Tool]:
    steps = {"type": "array", "items": {"anyOf": [{"type": "string"}, {"type": "object"}]}, "minItems": 1}
    yield types.Tool(
        name="run_fragment",
        description=_FRAGMENT + "\n".join(_in_one_line(node) for node in nodes if node["llm"]),
        input_schema=mapping({"do": steps}, ["do"]),
    )
    yield types.Tool(
        name="ask",
        description="Answer a short question about the home. The robot may drive about to look.",
        input_schema=mapping({"question": {"type": "string"}}, ["question"]),
    )
    yield types.Tool(name="stop", description="Halt the robot at once, and empty its queue.", input_schema=_NOTHING)
    camera = mapping({"camera": {"type": "string", "enum": ["head", "gripper"], "default": "head"}}, [])
    for name, description, schema in (
        ("state", "What the robot is doing and holding, and where it is.", _NOTHING),
        ("picture", "What a camera sees now. Nothing moves.", camera),
        ("map", "The rooms, named places, keep-out zones and things that the robot knows of, in metres.", _NOTHING),
    ):
        yield types.Tool(name=name, description=description, input_schema=schema, annotations=_ONLY_READS)


def _in_one_line(node: Node) -> str:
    ports = [f"{p['name']}{'' if p['required'] else '?'}: {p['expects']}" for p in node["parameters"] if p["llm"]]
    keys = "; ".join([*ports, *(f"{slot}: steps" for slot in node["slots"])])
    example = next((f" Example: {json.dumps(steps)}" for steps in node["examples"].values()), "")
    return f"- {node['name']}({keys}): {node['summary']}{example}"
