// The log of one attempt. Whatever happens to the connection, its lines and the reader's place stay.

const KEPT = 1_000_000; // characters that stay while the reader follows the end
const MOST = 3_000_000; // characters at which reading waits for the reader to return to the end
const RETRY_MS = 2000;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines) yield JSON.parse(line);
  }
}

// What the stored end of a log adds to the lines that came from its pod, or null if they do not meet.
function continuation(shown, stored) {
  if (stored.startsWith(shown)) return stored.slice(shown.length);
  if (shown.endsWith(stored)) return "";
  const end = shown.slice(-1000);
  const at = stored.lastIndexOf(end);
  return at < 0 ? null : stored.slice(at + end.length);
}

function element(text, className = "") {
  return Object.assign(document.createElement("span"), { textContent: text, className });
}

export class Log {
  #attempt;
  #box;
  #note;
  #container; // whose lines came last
  #after; // the server's name for the place after them
  #size = 0;
  #scrolledTo = null; // null while the reader follows the end
  #connection;
  #isReading = false;
  #isComplete = false;

  constructor(attempt) {
    this.#attempt = attempt;
    this.#box = attempt.querySelector(".log");
    this.#note = attempt.querySelector(".log-note");
    this.#box.addEventListener("scroll", () => {
      this.#notePlace();
      this.update();
    });
    attempt.addEventListener("toggle", () => attempt.open && this.#restorePlace());
  }

  get isScrolledUp() {
    this.#notePlace();
    return this.#attempt.open && this.#scrolledTo !== null;
  }

  // A browser has few connections to a host, so a log that nobody sees gives up its own.
  get #isWanted() {
    const isFull = this.#size > MOST && this.#scrolledTo !== null;
    return this.#attempt.open && this.#box.isConnected && !document.hidden && !isFull;
  }

  async update() {
    if (!this.#isWanted) return this.#connection?.abort();
    if (this.#isReading) return;
    this.#isReading = true;
    while (this.#isWanted && !this.#isComplete) {
      this.#connection = new AbortController();
      const { signal } = this.#connection;
      this.#isComplete = await this.#read(signal).catch(() => {
        if (!signal.aborted) this.#note.textContent = "The connection broke. Trying again…";
        return false;
      });
      if (!this.#isComplete && !signal.aborted) await sleep(RETRY_MS);
    }
    this.#isReading = false;
  }

  // Returns whether the log has been read to its end.
  async #read(signal) {
    const isLive = "live" in this.#attempt.dataset;
    const query = new URLSearchParams({ format: "jsonl", after: this.#after ?? "" });
    if (isLive) query.set("follow", "true");
    const response = await fetch(`${this.#attempt.dataset.log}&${query}`, { signal });
    if (!response.ok) {
      this.#note.textContent = (await response.json()).error;
      return !isLive && response.status === 404;
    }
    let isStored = false;
    for await (const event of events(response)) {
      signal.throwIfAborted();
      this.#add(event);
      isStored = event.stored;
      const silence = isLive ? "Waiting for output…" : "The container printed nothing.";
      this.#note.textContent = this.#size ? "" : silence;
      if (this.#isWanted) continue;
      this.#note.textContent = "There is more. Scroll to the end to read on.";
      this.#connection.abort();
    }
    return isStored || !isLive;
  }

  #add({ container, gap, text, after, stored }) {
    this.#notePlace();
    const [source, before] = [after, this.#after].map((place) => place?.split(" ")[0]);
    if (this.#size && (container !== this.#container || (source && source !== before))) {
      this.#box.append(element(`From here on, the log of ${source ?? container}.`, "gap"));
    } else if (this.#size && stored) {
      const lines = [...this.#box.querySelectorAll(":not(.gap)")].map((each) => each.textContent);
      const rest = continuation(lines.join(""), text);
      gap = rest === null && "The pod is gone. From here on, the stored end of its log.";
      text = rest ?? text;
    }
    this.#container = container;
    this.#after = after;
    this.#attempt.querySelector(".container").textContent = `, container ${container}`;
    if (gap) this.#box.append(element(gap, "gap"));
    if (text) this.#box.append(element(text));
    this.#size += text.length;
    if (this.#scrolledTo !== null) return;
    this.#dropOldest();
    this.#restorePlace();
  }

  #dropOldest() {
    const box = this.#box;
    if (this.#size <= KEPT || box.children.length < 3) return;
    while (this.#size > KEPT && box.children.length > 1) {
      if (!box.firstChild.className) this.#size -= box.firstChild.textContent.length;
      box.firstChild.remove();
    }
    box.prepend(element("Earlier lines have left this page.", "gap"));
  }

  #notePlace() {
    const { scrollHeight, scrollTop, clientHeight } = this.#box;
    if (!this.#attempt.open || !clientHeight) return;
    this.#scrolledTo = scrollHeight - scrollTop - clientHeight < 8 ? null : scrollTop;
  }

  #restorePlace() {
    this.#box.scrollTop = this.#scrolledTo ?? this.#box.scrollHeight;
  }
}
