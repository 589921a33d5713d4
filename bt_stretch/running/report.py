"""How a run ended."""

from dataclasses import dataclass, field
from typing import Any, Literal

from bt_stretch.sim.staging import Verdict


@dataclass(frozen=True)
class Report:
    """How a run ended. `sim` is the judge's verdict, and None outside the simulator."""

    status: Literal["success", "failure", "interrupted"]
    reason: str
    message: str
    where: str
    seconds: float
    said: list[str]
    result: Any = None
    sim: Verdict | None = None
    error: Exception | None = field(default=None, compare=False)

    def as_dict(self) -> dict[str, Any]:
        fields = {key: value for key, value in vars(self).items() if key not in ("error", "sim")}
        return fields | ({"sim": vars(self.sim)} if self.sim else {})
