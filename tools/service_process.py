"""`bt-stretch serve` in a process of its own, for tests and benchmarks."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx2

TOKEN = "only-for-this-trial-0123"
PATIENCE = 180.0  # seconds


class ServiceProcess:
    def __init__(self, process: subprocess.Popen[str], url: str, log: Path) -> None:
        self.process, self.url, self.log = process, url, log
        headers = {"Authorization": f"Bearer {TOKEN}"}
        self.http = httpx2.Client(base_url=url, headers=headers, timeout=PATIENCE, trust_env=False)

    def get(self, path: str) -> Any:
        return self.http.get(f"api/{path}").raise_for_status().json()

    def post(self, path: str, **body: Any) -> Any:
        response = self.http.post(f"api/{path}", json=body)
        if not response.is_success:
            raise RuntimeError(response.text)
        return response.json()

    def start(self, **order: Any) -> str:
        return str(self.post("runs", **order)["id"])

    def wait_for(self, path: str, *statuses: str) -> Any:
        deadline = time.monotonic() + PATIENCE
        while (found := self.get(path))["status"] not in statuses:
            if time.monotonic() > deadline or found.get("report"):
                raise TimeoutError(f"{path} never became {' or '.join(statuses)}: {found}")
            time.sleep(0.05)
        return found

    def ending_of(self, run: str) -> Any:
        return self.wait_for(f"runs/{run}", "success", "failure", "interrupted")

    def run(self, **order: Any) -> Any:
        return self.ending_of(self.start(**order))

    def megabytes(self) -> float:
        """Resident, on Linux."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmRSS:")[2].split()[0]) / 1000


@contextmanager
def service_process(folder: Path, *flags: object) -> Iterator[ServiceProcess]:
    """It works in the folder, and takes any free port."""
    command = [sys.executable, "-m", "bt_stretch", "serve", "--port", "0", "--json", *map(str, flags)]
    log, environment = folder / "service.log", os.environ | {"BT_STRETCH_TOKEN": TOKEN}
    with (
        log.open("a") as errors,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=errors, text=True, cwd=folder, env=environment
        ) as process,
    ):
        try:
            first_line = process.stdout.readline() if process.stdout else ""
            if not first_line:
                raise RuntimeError(log.read_text())
            service = ServiceProcess(process, json.loads(first_line)["url"], log)
            with service.http:
                yield service
        finally:
            process.terminate()
