"""The pauses that people have made. The world's time goes on in a pause, and the time of a tree's waits does not."""

from dataclasses import dataclass


@dataclass
class Pauses:
    count: int = 0
    is_on: bool = False
    _began: float = 0.0
    _past_seconds: float = 0.0

    def begin(self, now: float) -> None:
        self.count += 1
        self.is_on = True
        self._began = now

    def end(self, now: float) -> None:
        self._past_seconds = self.seconds(now)
        self.is_on = False

    def seconds(self, now: float) -> float:
        """Of all pauses so far."""
        return self._past_seconds + (now - self._began if self.is_on else 0.0)
