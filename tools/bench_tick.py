"""The period of the tick while mapping, and the time to notice a lost robot, against `bt-stretch sim serve`."""

import itertools
import subprocess
import sys
import threading
import time

import numpy as np

from bt_stretch.running.options import Options
from bt_stretch.running.single_run import SingleRun
from bt_stretch.running.words import check, make_registry

PORT, SECONDS = 14401, 90


def main() -> None:
    command = [sys.executable, "-m", "bt_stretch", "sim", "serve", "--port", str(PORT)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as server:
        assert server.stderr
        server.stderr.readline()
        single_run = SingleRun(check("explore", make_registry(), {}), Options(robot_ip="127.0.0.1", robot_port=PORT))
        ticks, sense, killed = list[float](), single_run.ctx.robot.sense, list[float]()

        def timed_sense() -> None:
            ticks.append(time.monotonic())
            sense()

        def kill() -> None:
            killed.append(time.monotonic())
            server.kill()

        vars(single_run.ctx.robot)["sense"] = timed_sense
        threading.Timer(SECONDS, kill).start()
        report = single_run.run()
        ended = time.monotonic()
    errors = np.abs([later - earlier - 0.1 for earlier, later in itertools.pairwise(ticks[:-3])]) * 1000
    print(f"{len(errors)} ticks and {len(single_run.ctx.memory.viewpoints)} sweeps mapped")
    print(f"period off by {np.percentile(errors, 99):.1f} ms at the 99th percentile, and {errors.max():.1f} ms at most")
    print(f"the run ended with '{report.reason}' {ended - killed[0]:.2f} s after the server was killed")


if __name__ == "__main__":
    main()
