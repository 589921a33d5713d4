// The map as SVG. Its units are metres, with y turned over, since the map's y points up.

import { svg } from "./dom.js";

const AROUND_ROBOT = 2; // metres that are always in the picture
const EMPTY_EDGE = 1; // metres of the floor's picture, on each side, that hold nothing
const TEXT_PIXELS = 12;
const TEXT_UNITS = 20; // text is drawn large and scaled down, since browsers round a tiny font up
const LETTER_WIDTH = 0.55; // of the text's height

export function boundsOf(map, pose) {
  const [left, bottom] = map.floor.origin;
  const [width, height] = map.floor.size;
  const [x, y] = (pose ?? [left + width / 2, bottom + height / 2]).map(Math.round);
  const aroundRobot = { left: x - AROUND_ROBOT, right: x + AROUND_ROBOT, bottom: y - AROUND_ROBOT, top: y + AROUND_ROBOT };
  const mapped = { left: left + EMPTY_EDGE, right: left + width - EMPTY_EDGE, bottom: bottom + EMPTY_EDGE, top: bottom + height - EMPTY_EDGE };
  const isOnMap = mapped.left < x && x < mapped.right && mapped.bottom < y && y < mapped.top;
  if (!map.rooms.length && !isOnMap) return aroundRobot;
  if (isOnMap) return mapped;
  return {
    left: Math.min(mapped.left, aroundRobot.left),
    right: Math.max(mapped.right, aroundRobot.right),
    bottom: Math.min(mapped.bottom, aroundRobot.bottom),
    top: Math.max(mapped.top, aroundRobot.top),
  };
}

export function drawHome(map, metresPerPixel) {
  const [left, bottom] = map.floor.origin;
  const [width, height] = map.floor.size;
  const size = TEXT_PIXELS * metresPerPixel;
  const label = labeller(size);
  const dot = ([x, y], kind, radius) => svg("circle", { class: kind, cx: x, cy: -y, r: radius });
  const people = map.things.filter((thing) => thing.label === "person");
  const things = map.things.filter((thing) => thing.label !== "person");
  return [
    svg("image", { href: `data:image/png;base64,${map.floor.png}`, x: left, y: -bottom - height, width, height }),
    ...map.keep_out.map((zone) => rectangle(...zone.corners)),
    ...things.map((thing) => dot(thing.at, "thing", size / 4)),
    ...people.map((person) => dot(person.at, "person", 0.18)),
    ...map.places.map((place) => dot(place.at, "place", size / 2.5)),
    ...map.rooms.map((room) => label(room.sure ? room.name : `${room.name}?`, room.at, "room", 1.3)),
    ...map.keep_out.map(({ name, corners: [[x1, y1], [x2, y2]] }) => label(name, [(x1 + x2) / 2, (y1 + y2) / 2], "")),
    ...people.map((person) => label("person", person.at, "person")),
    ...map.places.map((place) => label(place.name, place.at, "place")),
    ...things.map((thing) => label(thing.label, thing.at, "")),
  ];
}

export function drawRobot({ pose, path }) {
  const line = path.length && svg("polyline", { class: "path", points: path.map(([x, y]) => `${x},${-y}`).join(" ") });
  if (!pose) return [line];
  const [x, y, heading] = pose;
  const transform = `translate(${x} ${-y}) rotate(${(-heading * 180) / Math.PI})`;
  return [line, svg("path", { class: "robot", d: "M.3 0 -.22 .2 -.1 0 -.22 -.2Z", transform }, svg("title", {}, "The robot"))];
}

export function drawChoice({ spot, corner }) {
  return [corner && rectangle(corner, spot), spot && svg("circle", { class: "choice", cx: spot[0], cy: -spot[1], r: 0.2 })];
}

function rectangle([x1, y1], [x2, y2]) {
  return svg("rect", { class: "zone", x: Math.min(x1, x2), y: -Math.max(y1, y2), width: Math.abs(x2 - x1), height: Math.abs(y2 - y1) });
}

// Each label goes above or below its point, or is left out if it would cover an earlier one.
function labeller(size) {
  const taken = [];
  return (text, [x, y], kind, larger = 1) => {
    const height = size * larger;
    const halfWidth = (text.length * height * LETTER_WIDTH) / 2;
    const isFree = (row) => taken.every((other) => Math.abs(other.x - x) > other.halfWidth + halfWidth || Math.abs(other.row - row) > height);
    const row = [-y - height * 0.7, -y + height * 1.4].find(isFree);
    if (row === undefined) return null;
    taken.push({ x, row, halfWidth });
    return svg("text", { class: kind, "font-size": TEXT_UNITS, transform: `translate(${x} ${row}) scale(${height / TEXT_UNITS})` }, text);
  };
}
