// Puts the parts of the page together, and keeps the state and the camera's picture fresh.

import { setUpBar, showNoState, showState } from "./bar.js";
import { byId, setText } from "./dom.js";
import { setUpEngineer, showProblems } from "./engineer.js";
import { Refused, get, getPicture, keepToken, keepUpdating, takeTokenFromLink } from "./link.js";
import { setUpMap, showRobot } from "./map.js";
import { setUpRuns, showAsked } from "./runs.js";
import { setUpTasks } from "./tasks.js";

const STATE_PERIOD = 300; // milliseconds
const CAMERA_PERIOD = 500;
const LOST_AFTER = 2000;

function show(state) {
  byId("sign-in").hidden = true;
  byId("inside").hidden = false;
  showState(state);
  showAsked(state.run);
  showRobot(state);
  showProblems(state.problems);
}

async function updateState() {
  try {
    show(await get("state", LOST_AFTER));
  } catch (error) {
    if (error.name === "AbortError") return; // to make way for a stop
    const isShutOut = error instanceof Refused && error.status === 401;
    if (!isShutOut) return showNoState("No link", "The link to the robot is lost, and it may still be moving.");
    byId("sign-in").hidden = false;
    byId("inside").hidden = true;
    showNoState("Locked", "This page needs the right token before it can do anything, even stop.");
  }
}

async function updateCamera() {
  const image = byId("camera");
  const old = image.src;
  try {
    image.src = await getPicture(`camera?camera=${byId("which-camera").value}`);
    URL.revokeObjectURL(old);
    image.hidden = false;
  } catch (error) {
    if (error.name === "AbortError") return;
    image.hidden = true;
    setText(byId("no-camera"), `There is no picture: ${error.message}`);
  }
  byId("no-camera").hidden = !image.hidden;
}

function setUpViews() {
  const buttons = [...document.querySelectorAll("nav button")];
  for (const chosen of buttons) {
    chosen.addEventListener("click", () => {
      for (const button of buttons) {
        byId(button.dataset.view).hidden = button !== chosen;
        if (button === chosen) button.setAttribute("aria-current", "page");
        else button.removeAttribute("aria-current");
      }
    });
  }
}

setUpBar(show);
takeTokenFromLink();
window.addEventListener("hashchange", takeTokenFromLink);
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  keepToken(byId("token").value);
  byId("token").value = "";
});
setUpViews();
setUpRuns();
setUpMap();
setUpTasks();
setUpEngineer();
keepUpdating(byId("bar"), STATE_PERIOD, updateState);
keepUpdating(byId("no-camera").parentElement, CAMERA_PERIOD, updateCamera);
