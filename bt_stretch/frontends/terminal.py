"""Typed lines, read all the time so that "stop" is heard in mid-task."""

import signal
import sys
import threading
from collections.abc import Callable

from bt_stretch.frontends.inbox import Inbox, Request


def is_typed() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def read_lines(
    inbox: Inbox, notify: Callable[[str], None], *, takes_requests: bool, on_enter: Callable[[], None] | None = None
) -> None:
    """In the background. At the end of the input, an inbox that took its requests from here is closed."""
    signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # under `&`, reading would freeze the process and its robot

    def read() -> None:
        try:
            # Not sys.stdin, whose lock Python wants at exit.
            with open(0, encoding="utf-8-sig", errors="replace", closefd=False) as lines:
                for line in lines:
                    if on_enter and not line.strip():
                        on_enter()
                    else:
                        inbox.put(
                            Request(line.strip(), None, notify), scripted=not is_typed(), takes_requests=takes_requests
                        )
        except OSError:
            pass
        inbox.end_of_typing(close=takes_requests)

    threading.Thread(target=read, daemon=True, name="bt-stretch terminal").start()
