// The server renders every page. This script keeps the page current, and loads logs into it.

const LONGEST_LOG = 1_000_000; // characters of a live log that the page keeps
const RETRY_MS = 2000;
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
    // The sign-in has ended, here or at a proxy.
    if (response.status === 401 || response.type === "opaqueredirect") return location.reload();
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (response.status >= 500 || !page.getElementById("main")) throw new Error("no page");
    show(page);
    byId("offline").hidden = true;
  } catch {
    if (own === request) byId("offline").hidden = false;
  } finally {
    clearTimeout(timeout);
  }
  if (own === request) schedule();
}

function show(page) {
  const focused = document.activeElement;
  document.title = page.title;
  for (const id of ["main", "stale", "clock", "as-of"]) update(byId(id), page.getElementById(id));
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  enhance();
}

function schedule() {
  clearTimeout(timer);
  const seconds = Number(byId("main").dataset.refresh);
  if (seconds && !paused && !document.hidden) timer = setTimeout(refresh, seconds * 1000);
}

// Logs

const reading = new WeakSet();

function append(log, text) {
  const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 8;
  log.append(text);
  let excess = log.textContent.length - LONGEST_LOG;
  while (excess > 0 && log.childNodes.length > 1) {
    excess -= log.firstChild.length;
    log.firstChild.remove();
  }
  if (atEnd) log.scrollTop = log.scrollHeight;
}

// Returns whether the log has been read to its end.
async function readLog(attempt, signal) {
  const log = attempt.querySelector(".log");
  const note = attempt.querySelector(".log-note");
  const live = "live" in attempt.dataset;
  const response = await fetch(`${attempt.dataset.log}&follow=${live}`, { signal });
  if (!response.ok) {
    note.textContent = (await response.json()).error;
    return !live && response.status < 429;
  }
  note.textContent = live ? "Waiting for output…" : "The container printed nothing.";
  // After a reconnection the log starts again. What is on the page stays while the two agree.
  let shown = log.textContent;
  let repeated = "";
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let chunk; !(chunk = await reader.read()).done; ) {
    note.textContent = "";
    repeated += chunk.value;
    if (shown.startsWith(repeated)) continue;
    if (!repeated.startsWith(shown)) log.textContent = shown = "";
    append(log, repeated.slice(shown.length));
    shown = repeated = "";
  }
  // The node may end a stream while the container runs on. The page's next update tells which.
  if (live) await sleep(2 * RETRY_MS);
  return !("live" in attempt.dataset);
}

// A browser has few connections to a host, so a log that nobody sees gives up its own.
async function keepLog(attempt) {
  reading.add(attempt);
  const isSeen = () => attempt.open && attempt.isConnected && !document.hidden;
  while (isSeen()) {
    const stop = new AbortController();
    const watch = setInterval(() => isSeen() || stop.abort(), 1000);
    const complete = await readLog(attempt, stop.signal).catch(() => false);
    clearInterval(watch);
    if (complete) return;
    await sleep(RETRY_MS);
  }
  reading.delete(attempt);
}

// Controls

function enhance() {
  for (const attempt of document.querySelectorAll("details[data-log][open]")) {
    if (!reading.has(attempt)) keepLog(attempt);
  }
}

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
  await sleep(RETRY_MS);
  button.textContent = "Copy";
}

let typing;
document.addEventListener("input", ({ target }) => {
  if (!target.matches(".filters :is(select, [type=search])")) return;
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
  if (document.hidden || paused || !byId("main").dataset.refresh) schedule();
  else refresh();
  enhance();
});

// The server never sees the # of a link, so the sign-in form passes it on. The form also takes the
// address of its destination, so that Back and Reload never send it again.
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
