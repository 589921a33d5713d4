// The link to the service. The page polls, and holds no stream open: a browser has only six connections to one host,
// and STOP must always find one free.

const PATIENCE = 5000; // milliseconds
const TOKEN = "bt-stretch token";
const RETRY = 1000;

let reading = new AbortController();

export class Refused extends Error {
  constructor(status, errors) {
    super(errors.join("\n"));
    this.status = status;
  }
}

export function keepToken(token) {
  localStorage.setItem(TOKEN, token.trim());
}

export function takeTokenFromLink() {
  const token = /^#token=(.+)/.exec(location.hash)?.[1];
  if (!token) return;
  keepToken(decodeURIComponent(token));
  history.replaceState(null, "", location.pathname);
}

async function send(path, options) {
  const token = localStorage.getItem(TOKEN) ?? "";
  if (!/^[!-~]+$/.test(token)) throw new Refused(401, ["Give the token first."]);
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(`api/${path}`, { ...options, headers }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The robot's service did not answer.");
  });
  if (!response.ok) throw new Refused(response.status, (await response.json()).errors);
  return response;
}

function read(path, patience) {
  const request = new AbortController();
  const timer = setTimeout(() => request.abort(new DOMException("late", "TimeoutError")), patience);
  const abort = () => request.abort();
  const { signal } = reading;
  signal.addEventListener("abort", abort);
  const done = () => (clearTimeout(timer), signal.removeEventListener("abort", abort));
  return { response: send(path, { signal: request.signal }), done };
}

export async function get(path, patience = PATIENCE) {
  const { response, done } = read(path, patience);
  return response.then((reply) => reply.json()).finally(done);
}

// The caller revokes the address.
export async function getPicture(path) {
  const { response, done } = read(path, PATIENCE);
  return URL.createObjectURL(await response.then((reply) => reply.blob()).finally(done));
}

export async function post(path, body, patience = 4 * PATIENCE) {
  const options = { method: "POST", body: JSON.stringify(body), signal: AbortSignal.timeout(patience) };
  return (await send(path, options)).json();
}

// It first frees the connections that reading holds.
export function postAtOnce(path) {
  reading.abort();
  reading = new AbortController();
  return post(path, undefined, RETRY);
}

export const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

// One call at a time, and none while nobody can see the element.
export async function keepUpdating(element, milliseconds, update) {
  const IN_VIEW_POLL = 100;
  for (;;) {
    const isSeen = !document.hidden && !element.closest("[hidden]");
    const hasFailed = isSeen && (await update().then(() => false, () => true)); // the bar tells of a lost link
    await sleep(hasFailed ? RETRY : isSeen ? milliseconds : IN_VIEW_POLL);
  }
}
