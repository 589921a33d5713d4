"""The rows of `eval --csv`."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bt_stretch.errors import BadInput
from bt_stretch.language.redaction import Redactor
from bt_stretch.views.text import printable

COLUMNS = ("value", "seed", "succeeded", "status", "reason", "message", "where", "seconds")
JUDGED = ("expected", "drops", "collisions", "metres", "tilt")


class Table:
    """Each row is on disk as soon as it is added. Closing puts them in order."""

    def __init__(self, path: Path) -> None:
        self._path, self._redact = path, Redactor()
        self._rows: dict[tuple[int, int], list[object]] = {}
        self._write("a", [], path)  # an older table stays until there is a row to replace it

    def add(self, key: tuple[int, int], value: str, report: Mapping[str, Any]) -> None:
        succeeded = report["status"] == "success" and report["sim"]["expected"] is not False
        fields = {**report, **report["sim"], "value": value, "seed": key[1], "succeeded": succeeded}
        if not self._rows:
            self._write("w", [[*COLUMNS, *JUDGED]], self._path)
        self._rows[key] = [self._cell(fields[column]) for column in (*COLUMNS, *JUDGED)]
        self._write("a", [self._rows[key]], self._path)

    def close(self) -> None:
        if self._rows and self._path.is_file() and not self._path.is_symlink():
            draft = self._path.with_name(f".{self._path.name}.part")
            self._write("w", [[*COLUMNS, *JUDGED], *(row for _, row in sorted(self._rows.items()))], draft)
            draft.replace(self._path)

    def _cell(self, value: object) -> object:
        if not isinstance(value, str):
            return str(value).lower() if isinstance(value, bool) else value
        text = printable(self._redact(value))
        is_formula = text.lstrip()[:1] in tuple("=+-@") and not text[1:].replace(".", "", 1).isdigit()
        return f"'{text}" if is_formula else text

    def _write(self, mode: str, rows: list[list[object]], path: Path) -> None:
        try:
            with path.open(mode, encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(rows)
        except OSError as error:
            raise BadInput(f"{self._path}: {error.strerror}") from None
