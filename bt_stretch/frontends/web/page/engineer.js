// The live tree, past runs, and the box in which to try a tree.

import { attempt, byId, html, render } from "./dom.js";
import { get, keepUpdating, post } from "./link.js";
import { endingOf, showRuns, startRun } from "./runs.js";

const TREE_PERIOD = 500; // milliseconds
const LIST_PERIOD = 2000;
const PAST_RUNS = 50;
const SHOWN_STATES = 4;
const MARKS = { idle: "·", running: "▶", success: "✓", failure: "✗", interrupted: "■" };

export function setUpEngineer() {
  const editor = byId("editor");
  const source = () => ({ source: byId("source").value });
  keepUpdating(byId("tree"), TREE_PERIOD, async () => render(byId("tree"), await get("tree"), drawTree) && followTheRun());
  keepUpdating(byId("past"), LIST_PERIOD, async () => {
    const runs = await get(`runs?limit=${PAST_RUNS}`);
    showRuns(byId("past"), runs.filter((run) => run.report), describePast);
    const trees = (await get("nodes")).filter((node) => node.kind === "tree").map((tree) => tree.name);
    render(byId("start-from"), trees, () => [html("option", { value: "" }, "Choose a tree…"), ...trees.map((name) => html("option", {}, name))]);
  });
  byId("start-from").addEventListener("change", ({ target }) =>
    attempt(editor, async () => {
      if (target.value) byId("source").value = (await get(`nodes/${encodeURIComponent(target.value)}/source`)).source;
    }),
  );
  byId("check").addEventListener("click", () => attempt(editor, () => post("check", source()).then(() => "It passes the checks.")));
  byId("run").addEventListener("click", () => attempt(editor, () => startRun(source())));
}

export function showProblems(problems) {
  const line = (problem) => html("p", { class: "bad" }, `An edited file was not taken up, and the old tree stays: ${problem}`);
  render(byId("problems"), problems, () => problems.map(line));
}

// Keep the running step in view, or the solver's decision that chose it; but not while someone reads the tree.
function followTheRun() {
  const box = byId("tree");
  const row = box.querySelector(".running.decides") ?? [...box.querySelectorAll(".running")].at(-1);
  if (!row || box.matches(":hover, :focus")) return;
  box.scrollTop += row.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 4;
}

function drawTree(rows) {
  if (!rows.length) return "Nothing has run yet.";
  return rows.flatMap(({ depth, label, where, status, note, variables, decision }) => {
    const indent = "  ".repeat(depth);
    const mark = html("span", { role: "img", "aria-label": status }, MARKS[status]);
    const values = Object.entries(variables).map(([name, value]) => html("div", { class: "variable" }, `${indent}    $${name} = ${value}`));
    return [html("div", { class: decision ? `${status} decides` : status, title: where }, indent, mark, ` ${label}${note ? `: ${note}` : ""}`), ...drawDecision(decision, indent), ...values];
  });
}

function drawDecision(decision, indent) {
  if (!decision) return [];
  const line = (...parts) => html("div", { class: "variable" }, `${indent}    `, ...parts);
  const states = Object.entries(decision.belief).slice(0, SHOWN_STATES);
  const chance = ([state, value]) => line(html("meter", { value, "aria-label": state }), ` ${Math.round(value * 100)}% ${state}`);
  const worth = ([action, [lower, upper]]) => line(`${action} is worth ${lower.toPrecision(3)} to ${upper.toPrecision(3)}`);
  return [...states.map(chance), ...Object.entries(decision.values).map(worth)];
}

function describePast(run) {
  const { reason, seconds } = run.report;
  const place = (node) => html("li", {}, html("code", {}, node.label), ` at ${node.where}`);
  const details = html(
    "details",
    {},
    html("summary", {}, run.status === "failure" ? `Why: ${reason}` : "Details"),
    html("ol", {}, run.failed_in.map(place)),
    run.said.map((words) => html("p", {}, `“${words}”`)),
    html("p", { class: "hint" }, `${new Date(run.submitted).toLocaleString()}, ${seconds} s. Its recording is ${run.id}.`),
  );
  return [html("h3", {}, run.title), endingOf(run), details];
}
