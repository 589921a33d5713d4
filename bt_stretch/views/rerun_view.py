"""Events as Rerun's panels, on one timeline. Importing this needs the `rerun` extra."""

import rerun as rr
import rerun.blueprint as layout

from bt_stretch.engine.events import Event, NodeEnded, NodeInfo, RunEnded, RunStarted
from bt_stretch.errors import Unavailable
from bt_stretch.telemetry import events
from bt_stretch.views.entries import Dropped, Other
from bt_stretch.views.rerun_world import World
from bt_stretch.views.statuses import Statuses
from bt_stretch.views.text import printable

TIMELINE = "robot time"
COLOURS = {
    "idle": (135, 140, 150),
    "running": (70, 190, 255),
    "success": (90, 205, 110),
    "failure": (255, 85, 75),
    "interrupted": (245, 195, 60),
}
_FIRST_WIDTH = 8.0  # metres that the 3D view shows until the home has been seen
_MOST_STATES = 100  # lines in the plot of beliefs
_ROW, _INDENT, _LETTER, _LABEL = 30.0, 24.0, 5.9, 36  # the viewer's units, and characters


class RerunView:
    def __init__(self, stream: rr.RecordingStream, live: bool) -> None:
        self._stream, self._tree, self._world = stream, Statuses(), World(stream)
        self._time = 0.0
        self._redraw = False
        self._drawn: object = None
        self._panels: set[str] = set()
        self._plotted: set[tuple[int, str]] = set()
        self._overlooked = (0.0, 0.0, _FIRST_WIDTH)  # the middle and the width of what the 3D view opens on
        self._is_live = live

    def __call__(self, time: float, event: Event) -> None:
        if time != self._time or isinstance(event, RunStarted):  # the tree is drawn once a tick, as it is left
            self._draw_tree()
        self._time = time
        self._stream.set_time(TIMELINE, duration=time)
        self._redraw |= self._tree.take(event)
        self._world.take(event)
        match event:
            case events.Said(text):
                self._tell("speech", f"“{text}”")
            case events.Warned(text):
                self._tell("warnings", text, "WARN")
            case NodeEnded(node, "failure", reason, message) if node in self._tree.nodes:
                if self._tree.nodes[node].kind == "tree":  # a leaf's failure is often only the answer to a question
                    self._tell("failures", f"{self._tree.nodes[node].word} failed: {message} ({reason})", "WARN")
            case events.Moved(pose) if not self._panels:
                self._overlooked = (pose.x, pose.y, _FIRST_WIDTH)
                self._open("world")
            case RunEnded(status, _, message):
                self._tell("ending", f"The run's end: {status}. {message}", "INFO" if status == "success" else "ERROR")
                self._draw_tree()
            case events.Believed(node, belief, values):
                self._plot(node, belief)
                self._plot_values(node, values)
            case events.Noted(title, text):
                self._open("notes")
                plain = "\n".join(map(printable, [f"{title.capitalize()}:", *text.splitlines()]))
                self._stream.log("notes", rr.TextDocument(plain, media_type="text/plain"))
            case events.Shown(number, caption, jpeg):
                self._open(f"pictures/{number}")
                if number == 1:
                    self._stream.log("pictures", rr.Clear(recursive=True))
                self._stream.log(f"pictures/{number}", rr.EncodedImage(contents=jpeg, media_type="image/jpeg"))
                self._tell("pictures", f"Picture {number}: {caption}")
            case Dropped(count):
                self._tell("warnings", f"{count} events are missing here", "WARN")
            case Other(kind, fields):
                self._tell("other", f"{kind}: {fields}")

    def close(self) -> None:
        self._draw_tree()
        self._world.draw_cloud()
        if not self._is_live:  # where someone is watching, a new layout would move their camera
            self._overlooked = self._world.extent() or self._overlooked
            self._open("all of the world")
        try:
            self._stream.flush(timeout_sec=20)
        except Exception as error:  # Rerun raises bare ones
            raise Unavailable(f"Rerun could not deliver the run: {error}") from None
        self._stream.disconnect()

    def _tell(self, kind: str, text: str, level: str = "INFO") -> None:
        self._stream.log(f"log/{kind}", rr.TextLog(printable(text), level=level))

    def _plot(self, node: int, belief: dict[str, float]) -> None:
        self._open("belief")
        for state in belief:
            if (node, state) not in self._plotted and len(self._plotted) < _MOST_STATES:
                self._plotted.add((node, state))
                self._stream.log(["belief", str(node), state], rr.SeriesLines(names=printable(state)), static=True)
        for state in (state for owner, state in self._plotted if owner == node):
            self._stream.log(["belief", str(node), state], rr.Scalars(belief.get(state, 0.0)))

    def _plot_values(self, node: int, values: dict[str, tuple[float, float]]) -> None:
        for action, bounds in values.items():
            self._open("values")
            names = [f"{printable(action)}, at {end}" for end in ("least", "most")]
            self._stream.log(["values", str(node), action], rr.SeriesLines(names=names, widths=[2.0, 0.5]), static=True)
            self._stream.log(["values", str(node), action], rr.Scalars(bounds))

    def _open(self, panel: str) -> None:
        """A panel appears with its first content, so that none stands empty."""
        if panel not in self._panels:
            self._panels.add(panel)
            self._stream.send_blueprint(_layout(self._panels, *self._overlooked))

    def _draw_tree(self) -> None:
        """As an outline from top to bottom, with only the branches open that are running or have failed."""
        if not self._redraw:
            return
        self._redraw = False
        rows = [(depth, node, self._tree.of(node)[0]) for depth, node in self._tree.unfolded(("tree", "control"))]
        if rows == self._drawn:
            return
        self._drawn = rows
        labels = [printable(_shortened(node.label)) for _, node, _ in rows]
        lefts = {node.id: (depth * _INDENT, row * _ROW) for row, (depth, node, _) in enumerate(rows)}
        places = [(x + 8 + len(label) * _LETTER / 2, y) for (x, y), label in zip(lefts.values(), labels, strict=True)]
        colours = [COLOURS[status] for _, _, status in rows]
        self._stream.log(
            "tree/nodes", rr.GraphNodes(list(map(str, lefts)), positions=places, labels=labels, colors=colours)
        )
        widest = max(2 * x - left for (x, _), (left, _) in zip(places, lefts.values(), strict=True))
        self._draw_guides([node for _, node, _ in rows], lefts, widest)

    def _draw_guides(self, nodes: list[NodeInfo], lefts: dict[int, tuple[float, float]], widest: float) -> None:
        """From under each parent, down and then across to the left of its child's label, so as to cross no label."""
        # Rerun frames each entity; these two keep the frame of the lines clear of the labels.
        corners = {"top": (-15.0, -_ROW), "bottom": (widest + 25, len(nodes) * _ROW)}
        edges = []
        for node in nodes:
            if node.parent is None:
                continue
            (x, y), (left, top) = lefts[node.id], lefts[node.parent]
            under, bend, tip = f"under {node.parent}", f"bend {node.id}", f"tip {node.id}"
            corners |= {under: (left + 10, top + 12), bend: (left + 10, y), tip: (x, y)}
            edges += [(under, bend), (bend, tip)]
        dots = rr.GraphNodes(list(corners), positions=list(corners.values()), radii=0.5, show_labels=False)
        self._stream.log("tree/lines", dots, rr.GraphEdges(edges))


def _shortened(label: str) -> str:
    return label if len(label) <= _LABEL else label[: _LABEL - 1] + "…"


def _layout(panels: set[str], x: float, y: float, width: float) -> layout.Blueprint:
    cameras = [layout.Spatial2DView(origin=f"cameras/{n}", name=n.capitalize()) for n in ("head", "gripper")]
    words = layout.TextLogColumns(timeline_columns=[TIMELINE], text_log_columns=["Body"])
    right: list[layout.View | layout.Container] = [layout.Horizontal(*cameras)]
    below: list[layout.View] = [layout.TextLogView(origin="log", name="Speech and failures", columns=words)]
    if "notes" in panels:
        below.append(layout.TextDocumentView(origin="notes", name="Plan and reasoning"))
    if pictures := sorted(panel for panel in panels if panel.startswith("pictures/")):
        views = [layout.Spatial2DView(origin=panel, name=f"Picture {panel.partition('/')[2]}") for panel in pictures]
        right.append(layout.Horizontal(*views))
    if "belief" in panels:
        right.append(
            layout.TimeSeriesView(origin="belief", name="POMDP belief", axis_y=layout.ScalarAxis(range=(0, 1)))
        )
    if "values" in panels:
        right.append(layout.TimeSeriesView(origin="values", name="Value of each action"))
    eye = layout.EyeControls3D(position=(x, y - 0.45 * width, 1.05 * width), look_target=(x, y, 0), eye_up=(0, 0, 1))
    home = layout.Spatial3DView(
        origin="world", name="What the robot knows (frontiers orange, path blue)", line_grid=False, eye_controls=eye
    )
    return layout.Blueprint(
        layout.Horizontal(
            layout.GraphView(origin="tree", name="Tree (blue runs, green succeeded, red failed)"),
            layout.Vertical(home, layout.Horizontal(*below), row_shares=[3, 1]),
            layout.Vertical(*right),
            column_shares=[3, 6, 3],
        ),
        layout.TimePanel(state="collapsed", timeline=TIMELINE),
        collapse_panels=True,
    )
