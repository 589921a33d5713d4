"""Standard output that says so when it cannot be written."""

import contextlib
import io
import sys
from collections.abc import Iterator
from typing import Any

from bt_stretch.errors import Unavailable


class _Output(io.FileIO):
    """It fails once and drops the rest, so that whatever prints while a run halts can go on."""

    failure: Unavailable | None = None

    def write(self, data: Any, /) -> int:
        if self.failure:
            return len(data)
        try:
            return super().write(data)
        except BrokenPipeError:  # a reader such as `head` has had enough
            raise
        except OSError as error:
            self.failure = Unavailable(f"standard output could not be written: {error.strerror}")
            raise self.failure from None


@contextlib.contextmanager
def checked_output() -> Iterator[None]:
    """Raise `Unavailable` if anything that was printed is lost, as on a full disk."""
    old = sys.stdout
    assert isinstance(old, io.TextIOWrapper)
    output = _Output(old.fileno(), "w", closefd=False)
    by_line = old.line_buffering or old.write_through
    sys.stdout = io.TextIOWrapper(io.BufferedWriter(output), old.encoding, old.errors, line_buffering=by_line)
    try:
        yield
    finally:
        with contextlib.suppress(BrokenPipeError):
            sys.stdout.flush()
        if output.failure:
            raise output.failure
