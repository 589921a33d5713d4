"""Typed lines, read all the time so that "stop" is heard in mid-task."""

import errno
import signal
import sys
import threading
import time
from collections.abc import Callable

from bt_stretch.frontends.inbox import Letterbox, Request


def is_typed() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def read_lines(
    inbox: Letterbox, notify: Callable[[str], None], *, takes_requests: bool, on_enter: Callable[[], None] | None = None
) -> None:
    """In the background. At the end of the input, an inbox that took its requests from here is closed."""
    signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # under `&`, reading would freeze the process and its robot

    def read_to_end() -> None:
        # Not sys.stdin, whose lock Python wants at exit.
        with open(0, encoding="utf-8-sig", errors="replace", closefd=False) as lines:
            for line in lines:
                if on_enter and not line.strip():
                    on_enter()
                else:
                    inbox.put(
                        Request(line.strip(), None, notify), scripted=not is_typed(), takes_requests=takes_requests
                    )

    def read() -> None:
        while True:
            try:
                read_to_end()
            except OSError as error:
                if error.errno == errno.EIO and is_typed():  # in the background, until `fg`
                    time.sleep(0.1)
                    continue
            return inbox.end_of_typing(close=takes_requests)

    threading.Thread(target=read, daemon=True, name="bt-stretch terminal").start()
