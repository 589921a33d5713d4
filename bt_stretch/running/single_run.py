"""A robot that is connected for the sake of one tree, as the command line does it."""

import threading
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing

from bt_stretch.engine.events import Listener
from bt_stretch.engine.loader import build, require_arguments
from bt_stretch.engine.runner import release
from bt_stretch.engine.subtree import Subtree
from bt_stretch.engine.syntax import Call
from bt_stretch.running.options import Options
from bt_stretch.running.report import Report
from bt_stretch.running.stretch import Stretch
from bt_stretch.sim.staging import staging_for


class SingleRun:
    """Making it checks everything, the robot included, and moves nothing. The tree's `sim` block sets the scene."""

    def __init__(self, tree: Call | Subtree, options: Options, originals: Mapping[str, str] | None = None) -> None:
        require_arguments(tree.call if isinstance(tree, Subtree) else tree)
        self.root = tree if isinstance(tree, Subtree) else build(tree)
        with ExitStack() as cleanup:
            cleanup.callback(release, self.root)
            staging = staging_for(self.root.call, options.holding) if options.robot_ip is None else None
            self.stretch = cleanup.enter_context(closing(Stretch(options, staging=staging, originals=originals)))
            self.stretch.prepare(self.root)
            self._cleanup = cleanup.pop_all()
        self.ctx, self.simulation = self.stretch.ctx, self.stretch.simulation

    def close(self) -> None:
        self._cleanup.close()

    def run(
        self,
        stop: threading.Event | None = None,
        listeners: Iterable[Listener] = (),
        pause: threading.Event | None = None,
    ) -> Report:
        """Run the tree, and close."""
        for listener in listeners:
            self.ctx.events.subscribe(listener)
        with closing(self):
            return self.stretch.perform(self.root, stop or threading.Event(), pause)
