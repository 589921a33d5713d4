"""One client's episode on the path /json."""

import json
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from bt_stretch.errors import BadInput
from bt_stretch.pomdp.agent import Agent
from bt_stretch.pomdp.search import Cancellation

SHOWN_STATES = 100


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    observation: str | int | None = None
    state: dict[str, str | int] | None = None
    action: str | int | None = None
    reset: bool = False
    belief: dict[str, float] | None = None
    legal: list[str | int] | None = None


class JsonEpisode:
    def __init__(self, agent: Agent, cancellation: Cancellation) -> None:
        self._agent, self._cancellation, self._step = agent, cancellation, 0

    def answer(self, message: str | bytes) -> str:
        """A wrong message changes nothing."""
        try:
            return json.dumps(self._decide(_Request.model_validate_json(message)))
        except ValidationError as error:
            first = error.errors()[0]
            return json.dumps({"error": ": ".join([*map(str, first["loc"][:1]), first["msg"]])})
        except BadInput as error:
            return json.dumps({"error": str(error)})

    def _decide(self, request: _Request) -> dict[str, Any]:
        agent = self._agent
        if request.reset and (request.observation is not None or request.action is not None):
            raise BadInput("a reset takes no observation and no action")
        agent.legal_flags(request.legal)  # so that a wrong name is refused before anything changes
        if request.belief is not None:
            if request.model_fields_set - {"belief", "legal"}:
                raise BadInput("a belief goes alone, or with 'legal'")
            agent.belief, possible = request.belief, True
        elif request.reset:
            possible = agent.reset(request.state)
        elif request.state:
            possible = agent.observe(request.observation, request.state, action=request.action)
        elif request.observation is None:
            raise BadInput('send {"observation": NAME} or {"reset": true}')
        else:
            possible = agent.receive(request.observation, action=request.action)
        self._step = 0 if request.reset else self._step + 1
        action = agent.act(self._cancellation, legal=request.legal)
        reply = {"step": self._step, "action": action, "belief": agent.likeliest(SHOWN_STATES), "bounds": agent.bounds}
        reply["values"] = agent.values
        return reply if possible else reply | {"warning": "the model holds this impossible, so it was not weighed"}
