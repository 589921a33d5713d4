// All that the page shows is built here, from text nodes. Nothing is ever parsed as markup.

const SVG = "http://www.w3.org/2000/svg";

export const byId = (id) => document.getElementById(id);

export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS(SVG, tag), attributes, children);
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

// Only if it has changed, or a screen reader would say it again.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

const shown = new WeakMap();

// Only if the data has changed, so that the focus and what was typed stay. It returns whether it had.
export function render(element, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(element) === key) return false;
  shown.set(element, key);
  element.replaceChildren(...[build(data)].flat().filter(Boolean));
  return true;
}

// Do something, and say how it went in the card's notice.
export async function attempt(card, action) {
  const notice = card.querySelector(".notice");
  notice.textContent = "";
  try {
    notice.textContent = (await action()) ?? "";
    notice.classList.remove("bad");
  } catch (error) {
    notice.textContent = error.message;
    notice.classList.add("bad");
  }
}

export function plainName(name) {
  const words = name.replaceAll("_", " ");
  return words.charAt(0).toUpperCase() + words.slice(1);
}
