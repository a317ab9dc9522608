// The server renders every page. This script keeps the page current, and loads logs into it.

import { Log } from "./log.js";

const COPIED_MS = 2000;
const NO_ANSWER = "The console does not answer.";
const TIMEOUT_MS = 15_000;

const byId = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Updating in place. Nodes that stay are never replaced, so focus, selection and scrolling stay.

function update(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return;
  }
  // The reader opens and closes a <details>, and owns all that is inside data-keep.
  const isOurs = (name) => name !== "open";
  if (node.hasAttribute("data-keep")) return;
  for (const name of node.getAttributeNames().filter(isOurs)) {
    if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const name of fresh.getAttributeNames().filter(isOurs)) {
    const value = fresh.getAttribute(name);
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  updateChildren(node, fresh);
}

// Children are paired by id, and those without one in order, by their kind.
function updateChildren(parent, fresh) {
  const key = (node) => `${node.nodeName}#${node.id ?? ""}`;
  const spare = new Map();
  for (const child of parent.childNodes) {
    spare.set(key(child), [...(spare.get(key(child)) ?? []), child]);
  }
  const pairs = [...fresh.childNodes].map((child) => [spare.get(key(child))?.shift(), child]);
  for (const child of [...spare.values()].flat()) child.remove();

  let cursor = parent.firstChild;
  for (const [old, child] of pairs) {
    // Text between elements gives way, so that an element moves only if the order has changed.
    while (old?.nodeType === Node.ELEMENT_NODE && cursor.nodeType !== Node.ELEMENT_NODE) {
      const text = cursor;
      cursor = text.nextSibling;
      text.remove();
    }
    if (old === cursor) cursor = cursor.nextSibling;
    else parent.insertBefore(old ?? child, cursor);
    if (old) update(old, child);
  }
}

let timer;
let request;
let paused = false;

async function refresh() {
  clearTimeout(timer);
  request?.abort();
  const own = (request = new AbortController());
  const timeout = setTimeout(() => own.abort(), TIMEOUT_MS);
  try {
    const response = await fetch(location.href, { signal: own.signal, redirect: "manual" });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const isOurs = page.getElementById("main");
    if (response.status >= 500 || !(isOurs || isSignedOut(response))) {
      showOffline(page.getElementById("problem")?.textContent ?? NO_ANSWER);
    } else if (!isOurs || page.body.dataset.viewer !== document.body.dataset.viewer) {
      return location.reload(); // Nothing that the last viewer saw may stay.
    } else if (!signIn) {
      show(page);
      byId("offline").hidden = true;
    }
  } catch {
    if (own === request) showOffline(NO_ANSWER);
  } finally {
    clearTimeout(timeout);
  }
  if (own === request) schedule();
}

// As a proxy says it.
const isSignedOut = ({ status, type }) => status === 401 || type === "opaqueredirect";

function showOffline(cause) {
  byId("why-offline").textContent = cause;
  byId("offline").hidden = false;
}

function show(page) {
  const focused = document.activeElement;
  const [read] = [...logs].find(([, log]) => log.isScrolledUp) ?? [];
  const top = read?.getBoundingClientRect().top;
  // A new attempt comes folded while somebody reads the log of an earlier one.
  if (read) page.querySelector(".attempt[open]")?.removeAttribute("open");
  document.title = page.title;
  for (const id of ["main", "stale", "clock", "as-of"]) {
    if (byId(id) && page.getElementById(id)) update(byId(id), page.getElementById(id));
  }
  if (read?.isConnected) scrollBy(0, read.getBoundingClientRect().top - top);
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  enhance();
}

function schedule() {
  clearTimeout(timer);
  const seconds = Number(byId("main").dataset.refresh);
  if (seconds && !paused && !document.hidden) timer = setTimeout(refresh, seconds * 1000);
}

// Logs

const logs = new Map(); // by their <pre>

function enhance() {
  for (const box of document.querySelectorAll(".log")) {
    if (!logs.has(box)) logs.set(box, new Log(box.closest("details")));
  }
  for (const [box, log] of logs) {
    log.update();
    if (!box.isConnected) logs.delete(box);
  }
}

// Controls

function applyFilters(form) {
  const given = [...new FormData(form)].filter(([, value]) => value);
  // With its offset, a time means the same to whoever gets the link.
  const exact = ([name, value]) => [name, name === "until" ? new Date(value).toISOString() : value];
  const query = new URLSearchParams(given.map(exact)).toString();
  history.replaceState(null, "", query ? `?${query}` : location.pathname);
  refresh();
}

async function copy(button) {
  const code = button.closest("li").querySelector("code");
  getSelection().selectAllChildren(code);
  // Without HTTPS there is no clipboard, and the text is left selected.
  await navigator.clipboard?.writeText(code.textContent);
  button.textContent = navigator.clipboard ? "Copied" : "Selected";
  await sleep(COPIED_MS);
  button.textContent = "Copy";
}

let typing;
document.addEventListener("input", ({ target }) => {
  if (!target.matches("[role=search] :is(select, [type=search])")) return;
  clearTimeout(typing);
  typing = setTimeout(() => applyFilters(target.form), 200);
});

document.addEventListener("click", ({ target }) => {
  if (target.matches(".copy")) copy(target);
  if (target.id === "pause") {
    paused = !paused;
    target.textContent = paused ? "Resume updates" : "Pause updates";
    paused ? schedule() : refresh();
  }
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});

document.addEventListener("toggle", enhance, true);
document.addEventListener("visibilitychange", () => {
  // The viewer may have signed in at another tab.
  if (!document.hidden && !paused && (signIn || byId("main").dataset.refresh)) refresh();
  else schedule();
  enhance();
});

// The server never sees the # of a link, or the filters that were typed since. The forms pass them on.
document.addEventListener("submit", ({ target: { destination } }) => {
  if (!destination) return;
  destination.value = destination.value.replace(/[?#].*/, "") + location.search + location.hash;
});

// The sign-in form takes the address of its destination, so that Back and Reload never send it again.
const signIn = byId("sign-in");
if (signIn) {
  const { action, destination } = signIn;
  if (!destination.value.includes("#")) destination.value += location.hash;
  signIn.action = action; // Absolute, since the address is about to change.
  history.replaceState(null, "", new URL(`.${destination.value}`, action));
}

// A page such as /runs/3 keeps to the run that it first showed, even if its id is given out again.
const { address } = byId("main").dataset;
if (address) history.replaceState(null, "", address + location.hash);

// The server writes times in the zone that this cookie names.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const cookie = `ontick-zone=${encodeURIComponent(zone)}`;
const isNewZone = !document.cookie.split("; ").includes(cookie);
document.cookie = `${cookie}; path=/; max-age=31536000; samesite=lax`;
document.documentElement.classList.add("scripted");
if (isNewZone && byId("main").dataset.refresh) refresh();
else schedule();
enhance();
