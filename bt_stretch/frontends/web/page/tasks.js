// A form for each task, made from its parameters.

import { attempt, byId, html, plainName, render } from "./dom.js";
import { get, keepUpdating } from "./link.js";
import { startRun } from "./runs.js";

const PERIOD = 3000; // milliseconds; a tree's file may be edited

export function setUpTasks() {
  keepUpdating(byId("tasks"), PERIOD, async () => {
    const trees = (await get("nodes")).filter((node) => node.kind === "tree");
    const tasks = trees.filter((tree) => tree.parameters.every((port) => port.schema || !port.required));
    render(byId("tasks"), tasks, () => [
      html("h2", {}, "Everyday tasks"),
      html("div", { class: "forms" }, tasks.filter((task) => task.llm).map(formFor)),
      html("h2", {}, "Other tasks"),
      html("div", { class: "forms" }, tasks.filter((task) => !task.llm).map(formFor)),
    ]);
  });
}

const gistOf = (task) => task.summary.split(/[.;:](?: |$)/)[0];

function formFor(task) {
  const fields = task.parameters.filter((port) => port.schema).map((port) => fieldFor(task, port));
  const submit = (event) => {
    event.preventDefault();
    const given = fields.map((field) => [field.name, field.value()]).filter(([, value]) => value !== undefined);
    attempt(event.target, () => startRun({ tree: task.name, params: Object.fromEntries(given) }));
  };
  const start = html("div", { class: "row" }, html("button", { class: "main" }, "Start"));
  const form = html("form", { submit }, html("p", {}, task.summary), fields.flatMap((field) => field.elements), start, html("p", { class: "notice", role: "status" }));
  return html("details", { class: "card", "data-task": task.name }, html("summary", {}, plainName(task.name), html("span", { class: "hint" }, ` ${gistOf(task)}`)), form);
}

// Its value is undefined if it was left empty or as it was, which leaves it to the tree.
function fieldFor(task, port) {
  const id = `task-${task.name}-${port.name}`;
  const { schema } = port;
  const input = inputFor(port, { id, "aria-describedby": `${id}-hint` });
  const first = input.value;
  const hint = [schema.description, schema.type === "array" && "Put commas between them."].filter(Boolean).join(". ");
  const value = () => {
    if (schema.type === "boolean") return input.checked === port.default ? undefined : input.checked;
    if (schema.enum) return schema.enum[input.selectedIndex] === port.default ? undefined : schema.enum[input.selectedIndex];
    if (input.value.trim() === "" || input.value === first) return undefined;
    return schema.type === "array" ? input.value.split(",").map((item) => item.trim()).filter(Boolean) : input.value.trim();
  };
  const elements = [html("label", { for: id }, plainName(port.name)), input, html("p", { id: `${id}-hint`, class: "hint" }, hint)];
  return { name: port.name, elements, value };
}

function inputFor({ schema, required, default: usual }, common) {
  if (schema.type === "boolean") return html("input", { ...common, type: "checkbox", checked: usual === true });
  if (schema.enum) return html("select", common, schema.enum.map((choice) => html("option", { selected: choice === usual }, String(choice))));
  const value = Array.isArray(usual) ? usual.join(", ") : String(usual ?? "");
  if (!["number", "integer"].includes(schema.type)) return html("input", { ...common, required, value });
  const step = schema.type === "integer" ? 1 : "any";
  return html("input", { ...common, required, value, type: "number", min: schema.minimum, max: schema.maximum, step });
}
