"""From what was sent to an order that has passed the checks. Each method raises `BadInput`, and may be slow."""

import json
import threading
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from bt_stretch.engine.loader import check_word, require_arguments
from bt_stretch.engine.registry import Registry
from bt_stretch.engine.source import Value
from bt_stretch.engine.syntax import Call
from bt_stretch.errors import BadInput, Failed, suggest
from bt_stretch.language.dialogue import LONGEST_REQUEST
from bt_stretch.language.redaction import Redactor
from bt_stretch.pomdp.files import is_python
from bt_stretch.running.words import check, check_sent, python_arguments
from bt_stretch.service.orders import Order
from bt_stretch.service.served_trees import ServedTrees
from bt_stretch.views.text import as_json

SENT_TREE = "sent tree.yaml"  # the name by which messages place a tree that is in no file
FRAGMENT_TITLE = "Follow a plan that was sent ready-made"
LONGEST_TITLE = 200
_SHIPPED_MODELS = Path(str(files("bt_stretch.pomdp_models")))


class Checking:
    def __init__(self, trees: ServedTrees, chat_tree: str, chat_settings: Mapping[str, Value]) -> None:
        """Requests and fragments run inside the `chat_tree`, which holds their limits."""
        self.trees, self._chat_tree, self._chat_settings = trees, chat_tree, chat_settings
        self._one_at_a_time = threading.Lock()  # more would only take the interpreter from the robot's ticks
        self.request("…")  # so that a mistake in those shows at the start

    def tree(self, name: str, params: Mapping[str, Any]) -> Order:
        """A served tree or one node, by its name and never by a path."""
        with self._one_at_a_time:
            edition = self.trees.latest()
            registry, word, arguments = edition.registry, edition.words.get(name), python_arguments(params)
            if word is None or word.slots:
                raise BadInput(f"there is no tree '{name:.100}'{suggest(name, registry.trees)}")
            if word.kind == "tree":
                call = check(registry.trees[name], registry, arguments)
            else:
                call = check_word(word, registry, arguments)
            order = Order("tree", _title(name, params), _runnable(call), registry.contents, params=params)
            order.plan = [{name: dict(params)} if params else name]
            return order

    def request(self, text: str) -> Order:
        with self._one_at_a_time:
            registry = self.trees.latest().registry
            return Order("request", text, self._chat(text, registry), registry.contents)

    def question(self, text: str) -> Order:
        _require_words(text)
        order = self.tree("eqa", {"question": text})
        order.kind, order.title = "question", text
        return order

    def fragment(self, fragment: Any, facts: Mapping[str, bool] | None) -> Order:
        """`facts` are those of the robot, if it will begin from how it is now."""
        with self._one_at_a_time:
            edition = self.trees.latest()
            text = fragment if isinstance(fragment, str) else json.dumps(fragment, ensure_ascii=False)
            steps = edition.vocabulary.read(text, facts).data["do"]
            call = self._chat(FRAGMENT_TITLE, edition.registry)
            return Order("fragment", FRAGMENT_TITLE, call, edition.registry.contents, text, steps)

    def source(self, text: str, params: Mapping[str, Any]) -> Order:
        """The text of a tree file, which is read as if it lay in the first served folder."""
        with self._one_at_a_time:
            registry = self.trees.latest().registry
            path = next(iter(self.trees.folders), Path()) / SENT_TREE
            call = check_sent(text, path, registry, python_arguments(params), self._refuse_other_files)
            title = _title(call.word.summary or "A tree that was sent", params)
            contents = {**registry.contents, path: text.encode(errors="replace")}
            return Order("source", title, _runnable(call), contents, plan=[text], params=params)

    def _chat(self, text: str, registry: Registry) -> Call:
        _require_words(text)
        tree = registry.trees.get(self._chat_tree, self._chat_tree)
        return _runnable(check(tree, registry, {**self._chat_settings, **python_arguments({"request": text})}))

    def _refuse_other_files(self, call: Call) -> None:
        """The words are the same whether or not the file is there, so they tell nothing of the disk."""
        folders = [folder.resolve() for folder in (*self.trees.folders, _SHIPPED_MODELS)]
        try:
            named = {name: file.resolve() for name, file in call.word.files(call).items()}
            is_code = any(is_python(name) or is_python(file) for name, file in named.items())  # either end of a link
            is_served = not is_code and all(any(map(file.is_relative_to, folders)) for file in named.values())
        except BadInput:
            is_served = False
        except Failed as failure:
            raise BadInput(f"{call.where}: {call.word.name}: {failure.message}") from None
        if not is_served:
            raise BadInput(
                f"{call.where}: a tree that is sent may name only a shipped model, or one in a served folder, "
                "and never Python code"
            )


def _runnable(call: Call) -> Call:
    require_arguments(call)
    return call


def _require_words(text: str) -> None:
    if not text.strip() or len(text) > LONGEST_REQUEST:
        raise BadInput(f"give some words, up to {LONGEST_REQUEST:,} characters")


def _title(name: str, params: Mapping[str, Any]) -> str:
    values = (f"{key} {value if isinstance(value, str) else as_json(value)}" for key, value in params.items())
    return Redactor(params)(", ".join([name, *values]))[:LONGEST_TITLE]
