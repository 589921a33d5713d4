"""What the routes take and give. The OpenAPI description is made from these."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from bt_stretch.language.dialogue import LONGEST_REQUEST
from bt_stretch.memory.places import Metres

Words = Annotated[str, Field(min_length=1, max_length=LONGEST_REQUEST)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Point = tuple[Metres, Metres]
_KINDS = ("tree", "request", "question", "fragment", "source")


class Sent(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class NewRun(Sent):
    """Exactly one of `tree`, `request`, `question`, `fragment` and `source`."""

    tree: Name | None = Field(None, description="The name of a served tree, or of one node.", examples=["wave"])
    request: Words | None = Field(None, description="Something to do, in words.")
    question: Words | None = Field(None, description="A question about the home.")
    fragment: dict[str, JsonValue] | None = Field(None, description='As a model would write it: {"do": [...]}.')
    source: str | None = Field(None, description="The text of a tree file.")
    params: dict[str, JsonValue] | None = Field(None, description="For `tree` and `source`.")
    ask_first: bool = Field(False, description="On a real robot, wait for a yes, as a model's plan always does.")

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in _KINDS) != 1:
            raise ValueError(f"give exactly one of {', '.join(_KINDS)}")
        if self.params and self.tree is None and self.source is None:
            raise ValueError("params go only with a tree or a source")
        return self


class Answer(Sent):
    text: Words
    number: int | None = Field(None, description="That of `asked`, so that a later question cannot take this answer.")


class NewPlace(Sent):
    name: Name
    at: Point
    degrees: float | None = Field(None, ge=-360, le=360, description="The way to face there.")
    room: bool = Field(False, description="Name the whole room that holds the point.")


class NewName(Sent):
    old: Name
    new: Name


class OldName(Sent):
    name: Name


class NewZone(Sent):
    name: Name
    corners: tuple[Point, Point]


class Errors(BaseModel):
    errors: list[str]


class Asked(BaseModel):
    kind: Literal["plan", "question"]
    number: int
    text: str
    choices: list[str]


class Run(BaseModel):
    id: str
    kind: Literal["tree", "request", "question", "fragment", "source"]
    title: str
    submitted: str
    status: Literal["queued", "waiting", "running", "paused", "success", "failure", "interrupted"]
    asked: Asked | None = Field(description="What it is waiting to be told.")
    plan: list[Any] | None
    said: list[str]
    answer: dict[str, Any] | None = Field(description="To a question, as `ask --json` prints it.")
    pictures: list[str] = Field(description="Their captions. They are numbered from 0.")
    failed_in: list[dict[str, str]] = Field(description="The nodes, from the root down.")
    report: dict[str, Any] | None = Field(description="Once it has ended, as `run --json` prints it.")


class State(BaseModel):
    status: Literal["idle", "running", "waiting", "paused", "unavailable"]
    trouble: str | None = Field(description="Why it is unavailable.")
    stopping: bool = Field(description="Whether it has been told to stop, and is not yet known to be at rest.")
    doing: str
    pose: tuple[float, float, float] | None = Field(description="x, y and heading; null if the robot does not know.")
    holding: str | None
    path: list[tuple[float, float]]
    run: Run | None
    queue: list[Run]
    last: Run | None = Field(description="The newest run that has ended.")
    problems: list[str] = Field(description="With the edits of trees that have not been taken up.")
