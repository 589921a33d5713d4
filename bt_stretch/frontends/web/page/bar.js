// The bar that is always in view: the state in plain words, Pause and STOP.

import { byId, plainName, setText } from "./dom.js";
import { postAtOnce, sleep } from "./link.js";

const TRIES = 10;
const BETWEEN_TRIES = 300; // milliseconds
const DOUBLE_PRESS = 1000; // within which a second press of Pause is a tremor or a held key, and does not mean "go on"
const RUN_STOP = "If the robot must stop, press the lit button on the side of its head.";
const HEADLINES = {
  idle: "Ready",
  running: "Working",
  waiting: "Waiting for you",
  paused: "Paused",
  unavailable: "Not available",
};

let isPaused = false;
let pressedAt = -Infinity;
let undelivered = ""; // a stop or a pause that has not got through
let trouble = "";

export function setUpBar(show) {
  async function demand(path, name) {
    for (let tries = 0; tries < TRIES; tries++) {
      try {
        const state = await postAtOnce(path);
        undelivered = "";
        return show(state);
      } catch {
        undelivered = `${name} has not reached the robot. ${RUN_STOP}`;
        showAlarm();
        await sleep(BETWEEN_TRIES);
      }
    }
  }

  const stop = () => demand("stop", "STOP");
  byId("stop").addEventListener("pointerdown", stop); // a shaking finger may never complete a click
  byId("stop").addEventListener("click", stop);
  document.addEventListener("keydown", (event) => event.key === "Escape" && !event.repeat && stop(), true);
  byId("pause").addEventListener("click", () => {
    const isRepeat = performance.now() < pressedAt + DOUBLE_PRESS;
    pressedAt = performance.now();
    // Going on is tried only once, so that the robot never sets off some time after the press.
    if (!isPaused) demand("pause", "Pause");
    else if (!isRepeat) postAtOnce("resume").then(show, () => {});
  });
}

export function showState(state) {
  isPaused = state.status === "paused";
  if (state.status === "idle") undelivered = "";
  trouble = state.trouble ? `The robot is not available: ${state.trouble}` : "";
  document.body.classList.toggle("is-lost", Boolean(trouble));
  setText(byId("state"), state.stopping ? "Stopping…" : HEADLINES[state.status]);
  setText(byId("detail"), detailOf(state));
  setText(byId("pause"), isPaused ? "Go on" : "Pause");
  byId("pause").disabled = ["idle", "unavailable"].includes(state.status);
  showAlarm();
}

export function showNoState(headline, advice) {
  trouble = `${advice} ${RUN_STOP}`;
  document.body.classList.add("is-lost");
  setText(byId("state"), headline);
  setText(byId("detail"), "");
  byId("pause").disabled = false; // it may have set off since
  showAlarm();
}

function detailOf(state) {
  const doing = state.status === "running" ? state.doing : "";
  const parts = [doing, state.holding && `holding: ${state.holding}`, state.queue.length && `${state.queue.length} more to do`];
  return plainName(parts.filter(Boolean).join("; "));
}

function showAlarm() {
  setText(byId("alarm"), undelivered || trouble);
}
