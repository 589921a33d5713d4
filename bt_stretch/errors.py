"""The three ways in which work ends badly. Every layer may raise them."""

import difflib
import json
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit


class Failed(Exception):
    """A step did not reach its goal: `reason` is a short code for trees, `message` is for people."""

    def __init__(self, reason: str, message: str = "") -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message or reason.replace("_", " ")
        self.where = ""  # file:line of the node that failed first; the engine fills it in
        self.origin: int | None = None  # that node's number

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}"


class BadInput(Exception):
    """A file or an argument is wrong. Nothing has moved."""

    def __init__(self, *problems: str) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__(*self.problems)

    def __str__(self) -> str:
        return "\n".join(self.problems)


class Unavailable(Exception):
    """A robot or a service is unreachable or refuses. No tree can recover from this."""


def install_command(extra: str) -> str:
    """We are not on PyPI, so it names the place that this copy came from, and the Python that it runs in."""
    pip = [sys.executable, "-m", "pip", "install"]
    checkout = Path(__file__).resolve().parent.parent
    if (checkout / "pyproject.toml").exists():
        return shlex.join([*pip, "-e", f"{checkout}[{extra}]"])
    if url := _installed_from():
        return shlex.join([*pip, f"bt-stretch[{extra}] @ {url}"])
    return f"{shlex.join([*pip, f'.[{extra}]'])}, in a clone of bt-stretch"


def _installed_from() -> str | None:
    """The address that the installer recorded (PEP 610), unless it is a file or a folder that has since gone."""
    from importlib.metadata import distributions  # these are slow to import, and every command imports this file
    from urllib.request import url2pathname

    records = (found.read_text("direct_url.json") for found in distributions(name="bt-stretch"))
    origin = json.loads(next(records, None) or "{}")
    url: str = origin.get("url", "")
    if url.startswith("file:") and not Path(url2pathname(urlsplit(url).path)).exists():
        return None
    if repository := origin.get("vcs_info"):
        url = url.replace("file:///", "file://localhost/")  # the pip of Python 3.11 wants a host in such an address
        return f"{repository['vcs']}+{url}@{repository['commit_id']}"
    return url or None


def missing_extra(package: str | None, extra: str) -> Unavailable:
    return Unavailable(f"{package or 'a package'} is not installed: {install_command(extra)}")


@contextmanager
def loading_model(name: str, extra: str = "models") -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise missing_extra(error.name, extra) from None
    except Exception as error:  # the hub, the libraries and their file readers each raise their own
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise Unavailable(f"the model {name} could not be loaded: {cause}") from None


def suggest(name: str, choices: Iterable[str]) -> str:
    """The end of an error message: the nearest valid name, or all of them if they are few."""
    valid = sorted(choices)
    by_lower = {choice.lower(): choice for choice in valid}
    if nearest := difflib.get_close_matches(name.lower()[:100], by_lower, n=1):
        return f"; did you mean '{by_lower[nearest[0]]}'?"
    return f"; choose from {', '.join(valid)}" if 0 < len(valid) <= 20 else ""
