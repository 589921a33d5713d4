// Requests and questions: the box to type them in, what the robot asks back, and how each has ended.

import { attempt, byId, html, plainName, render } from "./dom.js";
import { get, getPicture, keepUpdating, post } from "./link.js";

const RECENT = 3;
const PERIOD = 700; // milliseconds
const QUESTION = /^\s*(where|what|which|who|how|is|are|do we|do i|does)\b/i; // and not "Can you bring…?"
const ENDINGS = {
  queued: "Waiting its turn.",
  waiting: "Waiting for your answer.",
  running: "In progress.",
  paused: "Paused.",
  success: "Done.",
  failure: "It did not work:",
  interrupted: "Stopped.",
};

export function setUpRuns() {
  const form = byId("talk");
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const words = byId("words").value;
    const isQuestion = event.submitter?.id === "as-question" || QUESTION.test(words);
    attempt(form, async () => {
      const notice = await startRun(isQuestion ? { question: words } : { request: words });
      byId("words").value = "";
      return notice;
    });
  });
  keepUpdating(byId("recent"), PERIOD, async () => showRuns(byId("recent"), await get(`runs?limit=${RECENT}`), describe));
}

// It returns what to tell the user.
export async function startRun(order) {
  const run = await post("runs", order);
  return run.report?.message || "Sent to the robot.";
}

// Each run keeps its element, so that one run's news does not close or reload another.
export function showRuns(list, runs, build) {
  const old = new Map([...list.children].map((element) => [element.dataset.id, element]));
  const elements = runs.map((run) => old.get(run.id) ?? html("article", { class: "run", "data-id": run.id }));
  runs.forEach((run, index) => render(elements[index], run, build));
  if (!runs.length) list.replaceChildren(html("p", { class: "hint" }, "Nothing has been asked of it yet."));
  else if (elements.some((element, index) => list.children[index] !== element) || old.size !== runs.length) {
    list.replaceChildren(...elements);
  }
}

export function endingOf(run) {
  const isPlain = run.status === "interrupted" && run.report.reason === "interrupted";
  const cause = run.report?.message && !isPlain ? ` ${run.report.message}` : "";
  return html("p", { class: run.status }, ENDINGS[run.status] + cause);
}

function describe(run) {
  const lastWords = run.answer?.sentence ?? run.said.at(-1);
  return [
    html("h3", {}, run.kind === "tree" ? plainName(run.title) : run.title),
    lastWords && html("p", {}, `“${lastWords}”`),
    !run.answer && endingOf(run),
    html("div", { class: "pictures" }, run.pictures.map((caption, number) => figure(run, caption, number))),
  ];
}

function figure(run, caption, number) {
  const image = html("img", { alt: "What the robot saw", load: () => URL.revokeObjectURL(image.src) });
  const retry = (error) => error.status !== 404 && setTimeout(() => image.isConnected && load(), PERIOD);
  const load = () => getPicture(`runs/${run.id}/pictures/${number}`).then((address) => (image.src = address), retry);
  load();
  return html("figure", {}, image, html("figcaption", { class: "hint" }, caption));
}

export function showAsked(run) {
  const card = byId("asked");
  const asked = run?.asked ? { id: run.id, title: run.title, plan: run.plan, ...run.asked } : null;
  card.hidden = !asked;
  // The card takes the focus, and no button does: a key that was meant for something else must not say yes.
  if (render(card, asked, (data) => data && questionCard(card, data)) && asked) card.focus();
}

function questionCard(card, asked) {
  const answer = (text) => attempt(card, async () => void (await post(`runs/${asked.id}/answer`, { text, number: asked.number })));
  const button = (label, text) => html("button", { click: () => answer(text) }, label);
  const notice = html("p", { class: "notice" });
  if (asked.kind === "plan") {
    const buttons = html("div", { class: "row" }, button("Yes, do it", "yes"), button("No", "no"));
    return [html("h2", {}, "Shall the robot do this?"), html("p", {}, asked.title), steps(asked.plan), buttons, notice];
  }
  const heading = html("h2", {}, `The robot asks: ${asked.text}`);
  if (asked.choices.length) {
    return [heading, html("div", { class: "row" }, asked.choices.map((choice) => button(choice, choice))), notice];
  }
  const input = html("input", { "aria-label": "Your answer", maxlength: 1000, required: true });
  const submit = (event) => (event.preventDefault(), answer(input.value));
  return [heading, html("form", { class: "row", submit }, input, html("button", { class: "main" }, "Answer")), notice];
}

function steps(plan) {
  return html("ol", {}, plan.map((step) => html("li", {}, stepInWords(step))));
}

// Nothing is left out, since a yes is to all of it.
function stepInWords(step) {
  if (typeof step !== "object" || step === null) {
    return String(step).includes("\n") ? html("pre", {}, step) : plainName(String(step));
  }
  return Object.entries(step).flatMap(([name, value]) => [`${plainName(name)}: `, ...valueInWords(value)]);
}

function valueInWords(value) {
  if (Array.isArray(value)) return [steps(value)];
  if (typeof value !== "object" || value === null) return [String(value ?? "")];
  return Object.entries(value).flatMap(([name, part], index) => [`${index ? ", " : ""}${name} `, ...valueInWords(part)]);
}
