"""Something that the robot has been asked to do, from the queue to its report."""

import datetime
import json
import secrets
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from bt_stretch.engine.events import Event
from bt_stretch.engine.syntax import Call
from bt_stretch.language.answers import OpenQuestion
from bt_stretch.language.redaction import Redactor
from bt_stretch.running.report import Report
from bt_stretch.telemetry.events import Answered, Planned, Said, Shown
from bt_stretch.views.text import as_json

Kind = Literal["tree", "request", "question", "fragment", "source"]
Summary = dict[str, Any]
"""A run as the API gives it, and as the archive stores it."""
MOST_PICTURES, MOST_SAID = 12, 50  # the latest are kept


class Conflict(Exception):
    """It cannot be done at this moment."""


class NotFound(Exception):
    pass


def _new_id() -> str:
    """They sort by age."""
    return f"{datetime.datetime.now(datetime.UTC):%Y%m%d-%H%M%S-%f}-{secrets.token_hex(2)}"


def _local_time() -> str:
    return datetime.datetime.now().astimezone().isoformat(timespec="seconds")


@dataclass(eq=False)
class Order:
    kind: Kind
    title: str
    call: Call | None = None  # which has passed the checks; None for a word such as "stop", which runs nothing
    contents: Mapping[Path, bytes] = field(default_factory=dict)  # of the tree files, as they were checked
    fragment: str | None = None
    plan: list[Any] | None = None  # the steps that a person is shown
    asks_first: bool = False  # whether it waits for a yes wherever a model's plan would
    params: Mapping[str, Any] = field(default_factory=dict)  # some of which may be secrets
    token: str = ""  # the service's, which is one
    sender: object = None  # for a front end that takes answers only from whoever asked
    reply: Callable[[str], None] = lambda text: None
    id: str = field(default_factory=_new_id)
    submitted: str = field(default_factory=_local_time)
    stop: threading.Event = field(default_factory=threading.Event)
    approval: OpenQuestion | None = None  # that is being waited for
    answer: dict[str, Any] | None = None
    said: deque[str] = field(default_factory=lambda: deque(maxlen=MOST_SAID))
    pictures: list[Shown] = field(default_factory=list)

    def hear(self, event: Event) -> None:
        """Keep what people will want to see of its run."""
        match event:
            case Planned(fragment):
                self.plan = fragment["do"]
            case Answered(answer):
                self.answer = answer
            case Said(text):
                self.said.append(text)
            case Shown():
                self.pictures = [*self.pictures, event][-MOST_PICTURES:]

    def summary(self, status: str, question: OpenQuestion | None = None) -> Summary:
        asked = None
        if question:
            kind = "plan" if question is self.approval else "question"
            asked = {"kind": kind, "number": question.number, "text": question.text, "choices": list(question.choices)}
        summary = {
            "id": self.id,
            "kind": self.kind,
            "title": self.title,
            "submitted": self.submitted,
            "status": status,
            "asked": asked,
            "plan": self.plan,
            "said": list(self.said),
            "answer": self.answer,
            "pictures": [picture.caption for picture in self.pictures],
            "failed_in": [],
            "report": None,
        }
        return self._without_secrets(summary)

    def ended(self, report: Report, failed_in: Sequence[Mapping[str, str]] = ()) -> Summary:
        return self.summary(report.status) | self._without_secrets({"report": report.as_dict(), "failed_in": failed_in})

    @cached_property
    def _redact(self) -> Redactor:
        return Redactor(self.params, self.token)

    def _without_secrets(self, summary: Summary) -> Summary:
        return dict(json.loads(self._redact.in_json(as_json(summary))))


def unrun(status: Literal["success", "failure", "interrupted"], reason: str, message: str) -> Report:
    """The report of an order whose tree was never ticked."""
    return Report(status, reason, message, "", 0.0, [])
