// The map: choosing a spot on it, and what can be done there.

import { attempt, byId, html, plainName, render, setText } from "./dom.js";
import { get, keepUpdating, post } from "./link.js";
import { boundsOf, drawChoice, drawHome, drawRobot } from "./map-drawing.js";
import { startRun } from "./runs.js";

const PERIOD = 2000; // milliseconds
const STEP = 0.25; // metres for an arrow key, and four times that with Shift
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const NEAR = 1; // metres, within which a spot is described by a thing

let map = null;
let pose = null;
let spot = null;
let enterMeans = "name-place"; // the button that Enter presses, from the name's box
let corner = null; // the first, of a keep-out zone that is being marked

const act = (action) => attempt(byId("map-card"), action);

export function setUpMap() {
  const picture = byId("map");
  picture.addEventListener("click", (event) => {
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(picture.getScreenCTM().inverse());
    choose([point.x, -point.y]);
  });
  picture.addEventListener("keydown", pressKey);
  byId("go-there").addEventListener("click", () => goTo({ x: spot[0], y: spot[1] }));
  byId("name-place").addEventListener("click", () => editWithName("name", { at: spot }));
  byId("name-room").addEventListener("click", () => editWithName("name", { at: spot, room: true }));
  byId("spot-name").addEventListener("keydown", ({ key }) => key === "Enter" && byId(corner ? "keep-out" : enterMeans).click());
  byId("keep-out").addEventListener("click", markZone);
  byId("drop-zone").addEventListener("click", () => (setCorner(null), picture.focus()));
  keepUpdating(picture, PERIOD, async () => showMap(await get("map")));
}

export function showRobot(state) {
  pose = state.pose;
  render(byId("map-robot"), { pose, path: state.path }, drawRobot);
}

function showMap(newMap) {
  map = newMap;
  const { left, right, bottom, top } = boundsOf(map, pose);
  byId("map").setAttribute("viewBox", `${left} ${-top} ${right - left} ${top - bottom}`);
  const metresPerPixel = 1 / byId("map").getScreenCTM().a;
  render(byId("map-home"), [map, metresPerPixel], () => drawHome(map, metresPerPixel));
  const namesOf = (entries) => entries.map((entry) => entry.name);
  const things = map.things.map((thing) => `${thing.colour} ${thing.label}${thing.room ? `, in the ${thing.room}` : ""}`);
  const guesses = namesOf(map.rooms.filter((room) => !room.sure));
  const names = { rooms: namesOf(map.rooms), places: namesOf(map.places), zones: namesOf(map.keep_out), things, guesses };
  render(byId("names"), names, listNames);
}

function pressKey(event) {
  const [x, y] = spot ?? pose ?? [0, 0];
  const step = STEP * (event.shiftKey ? 4 : 1);
  if (event.key in ARROWS) {
    choose([x + ARROWS[event.key][0] * step, y + ARROWS[event.key][1] * step]);
  } else if (event.key === "Enter") {
    choose([x, y]);
    byId(corner ? "keep-out" : "go-there").focus();
  } else return;
  event.preventDefault();
}

function choose(point) {
  enterMeans = "name-place";
  spot = point.map((metres) => Math.round(metres * 100) / 100);
  const distanceTo = (thing) => Math.hypot(thing.at[0] - spot[0], thing.at[1] - spot[1]);
  const [nearest] = (map?.things ?? []).filter((thing) => distanceTo(thing) < NEAR).sort((a, b) => distanceTo(a) - distanceTo(b));
  setText(byId("chosen"), `Chosen: ${spot[0]} m, ${spot[1]} m${nearest ? `, near the ${nearest.label}` : ""}.`);
  byId("spot").hidden = false;
  render(byId("map-choice"), { spot, corner }, drawChoice);
}

function goTo(target) {
  act(() => startRun({ tree: "go_to", params: { target } }));
}

async function edit(route, change) {
  showMap(await post(`map/${route}`, change));
  return "Saved in the map.";
}

function editWithName(route, change, afterwards = () => {}) {
  act(async () => {
    const input = byId("spot-name");
    if (!input.value.trim()) {
      input.focus();
      throw new Error("Type a name first.");
    }
    const notice = await edit(route, { name: input.value, ...change });
    input.value = "";
    afterwards();
    return notice;
  });
}

function markZone() {
  if (corner) return editWithName("keep-out", { corners: [corner, spot] }, () => setCorner(null));
  setCorner(spot);
  byId("map").focus();
  act(() => "Now choose the opposite corner of the floor that the robot must keep out of.");
}

function setCorner(point) {
  corner = point;
  setText(byId("keep-out"), corner ? "End the keep-out zone here" : "Start a keep-out zone here");
  byId("drop-zone").hidden = !corner;
  choose(spot);
}

function listNames({ rooms, places, zones, things, guesses }) {
  const button = (label, name, click) => html("button", { click, "aria-label": `${label}: ${name}` }, label);
  const go = (name) => button("Go", name, () => goTo(name));
  const remove = (name) => button("Remove", name, () => act(() => edit("forget", { name })));
  const rename = (name) =>
    button("Rename", name, () => {
      choose(map.rooms.find((room) => room.name === name).at);
      enterMeans = "name-room";
      byId("spot-name").focus();
    });
  const list = (heading, names, ...buttons) => {
    const row = (name) => html("li", {}, html("span", {}, plainName(name), guesses.includes(name) ? "?" : ""), buttons.map((make) => make(name)));
    return names.length ? [html("h3", {}, heading), html("ul", {}, names.map(row))] : [];
  };
  const isOpen = byId("names").querySelector("details")?.open;
  const seen = html("details", { open: isOpen }, html("summary", {}, `Things that it has seen: ${things.length}`), things.map((thing) => html("p", {}, thing)));
  const advice = !rooms.length && html("p", {}, "It knows no room yet. Ask it to explore.");
  return [advice, ...list("Rooms", rooms, go, rename), ...list("Places", places, go, remove), ...list("Keep-out zones", zones, remove), seen];
}
