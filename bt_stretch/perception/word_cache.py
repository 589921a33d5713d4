"""Words' embeddings, kept on disk: a vocabulary takes many seconds to encode."""

import contextlib
import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import platformdirs

from bt_stretch.perception.interfaces import Features

MOST_WORDS = 5000  # for one model; past that it starts again
BATCH = 64


class WordCache:
    """`model` names the weights, and `encode` gives a row for each text. A file that cannot be used costs only time."""

    def __init__(self, model: str, encode: Callable[[list[str]], Features]) -> None:
        name = hashlib.sha256(model.encode()).hexdigest()[:20]
        self._path = Path(platformdirs.user_cache_dir("bt-stretch"), "words", f"{name}.npz")
        self._encode = encode
        self._rows: dict[str, Features] = {}
        # NumPy and zipfile each raise their own errors for a damaged file.
        with contextlib.suppress(Exception), np.load(self._path, allow_pickle=False) as stored:
            self._rows = dict(zip(stored["texts"].tolist(), stored["rows"], strict=True))

    def rows(self, texts: Sequence[str]) -> Features:
        if len(self._rows) > MOST_WORDS:
            self._rows = {}
        new = [text for text in dict.fromkeys(texts) if text not in self._rows]
        for start in range(0, len(new), BATCH):
            batch = new[start : start + BATCH]
            self._rows.update(zip(batch, self._encode(batch), strict=True))
        if new:
            self._save()
        return np.array([self._rows[text] for text in texts], np.float32)

    def _save(self) -> None:
        draft = self._path.with_suffix(f".{os.getpid()}.npz")  # another process may be reading the file
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            np.savez(draft, texts=list(self._rows), rows=list(self._rows.values()))
            draft.replace(self._path)
