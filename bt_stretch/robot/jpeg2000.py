"""JPEG 2000 in a process of its own: Pillow holds the GIL for the tenths of a second that a picture takes."""

import contextlib
import io
import pickle
import subprocess
import sys
import threading
from typing import Any

import numpy as np
from PIL import Image


class Jpeg2000:
    def __init__(self) -> None:
        # In a session of its own, so that Ctrl-C reaches only us. It ends when its input does.
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        self._turn = threading.Lock()

    def convert(self, image: Any) -> Any:
        """Decode bytes to an array, or encode an array to bytes. Raises `ValueError`."""
        assert self._process.stdin
        assert self._process.stdout
        with self._turn:
            try:
                pickle.dump(image, self._process.stdin)
                self._process.stdin.flush()
                return pickle.load(self._process.stdout)
            except (EOFError, OSError, pickle.UnpicklingError):
                raise ValueError("the JPEG 2000 codec has stopped") from None

    def close(self) -> None:
        self._process.kill()
        with self._turn, contextlib.suppress(BrokenPipeError), self._process:
            pass


def _convert(image: Any) -> Any:
    if isinstance(image, bytes):
        return np.asarray(Image.open(io.BytesIO(image), formats=["JPEG2000"]))
    encoded = io.BytesIO()
    Image.fromarray(image).save(encoded, "JPEG2000")
    return encoded.getvalue()


if __name__ == "__main__":
    with contextlib.suppress(EOFError, OSError, ValueError):
        while True:
            pickle.dump(_convert(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.buffer.flush()
