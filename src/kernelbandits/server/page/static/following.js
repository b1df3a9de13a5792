// Keeping the parts of a page up to date. Each of these elements is used if the page has it:
//
//   #follow   a checkbox, without whose tick a part is fetched only when `refresh` is called
//   #updated  says when the page was last known to be up to date
//   #trouble  says why it may not be; the body then has the class `stale`
import { Refused, Replaced, SignedOut, Unreachable, all, call, one, parsed } from "./calls.js";

const REST_MS = 2000; // between a reply and the next question, so that a busy study is not drawn without pause
const SLOW_MS = 1500; // after which a part is said to be on its way, and the server is asked for a sign of life
const SILENCE_MS = 3500; // that a server may take to send a file which it holds in memory
const GIVE_UP_MS = 120_000; // on one request, whose connection may have been lost without a word
const TOO_LONG = "The update is taking a long time.";
const SERVER_ERROR = 500;
export const NO_VERSION = -1;

// Each has the time at which it was `confirmed`, whether it `isSlow`, its `trouble` if any, and a function `askNow`.
const parts = [];
let replaced = null; // the error that has stopped them all

function inLocalTime(time) {
  const isToday = new Date(time).toDateString() === new Date().toDateString();
  return new Date(time).toLocaleString(undefined, { dateStyle: isToday ? undefined : "medium", timeStyle: "medium" });
}

function setText(element, text) {
  if (element && element.textContent !== text) element.textContent = text;
}

function showState() {
  const confirmed = Math.min(...parts.map((part) => part.confirmed));
  const time = inLocalTime(confirmed);
  const trouble = replaced ?? parts.find((part) => part.trouble)?.trouble;
  const isUpdating = !trouble && parts.some((part) => part.isSlow);
  setText(one("#updated"), `Last up to date at ${time}.${isUpdating ? " Being updated…" : ""}`);
  one("#updated")?.setAttribute("datetime", new Date(confirmed).toISOString());
  const isTrying = !(trouble instanceof Replaced || trouble instanceof SignedOut) && isFollowing();
  const news = `What you see is as of ${time}${isTrying ? "; the page keeps trying" : ""}.`;
  setText(one("#trouble"), trouble ? `${trouble.message.replace(/[^.?]$/, "$&.")} ${news}` : "");
  one("#trouble")?.toggleAttribute("hidden", !trouble);
  document.body.classList.toggle("stale", Boolean(trouble));
}

const isFollowing = () => one("#follow")?.checked ?? true;
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

let probe = null; // one for all the parts, since a browser opens few connections

// Whether the server answers at all. It sends a script without waiting for any study.
function isAlive() {
  probe ??= fetch(import.meta.url, { cache: "no-store", signal: AbortSignal.timeout(SILENCE_MS) })
    .then((response) => response.arrayBuffer().then(() => response.status < SERVER_ERROR))
    .catch(() => false)
    .finally(() => (probe = null));
  return probe;
}

// A slow reply is waited for as long as the server shows that it is alive.
async function patiently(part, work) {
  const abort = new AbortController();
  const deadline = Date.now() + GIVE_UP_MS;
  let isDone = false;
  (async () => {
    for (await pause(SLOW_MS); !isDone; await pause(SLOW_MS)) {
      const isThere = await isAlive();
      if (isDone) return;
      if (!isThere) return abort.abort(new Unreachable("The server is not answering."));
      if (Date.now() > deadline) return abort.abort(new Unreachable(TOO_LONG));
      if (part.trouble?.message !== TOO_LONG && part.trouble instanceof Unreachable) part.trouble = null;
      part.isSlow = true;
      showState();
    }
  })();
  try {
    await work(abort.signal);
  } catch (error) {
    throw abort.signal.reason ?? error;
  } finally {
    isDone = true;
    part.isSlow = false;
  }
}

// A fault of the page's own scripts goes to the console.
function explained(error) {
  if ([Refused, Replaced, SignedOut, Unreachable].some((kind) => error instanceof kind)) return error;
  reportError(error);
  return new Error("A part of this page could not be drawn.");
}

// A link cannot say which study it means, so none is left that would download the other's.
function stop(error) {
  replaced = error;
  for (const link of all("a[download]")) link.removeAttribute("href");
}

// Asks for `page/NAME` again and again, unless the element `id` has its version already, and hands any news to `show`,
// with the parameters that were sent. `query` gives any further ones. Gives a function that has it ask now.
export function follow(name, id, show, query = () => ({})) {
  let wake = () => {};
  let isWanted = false;
  const askNow = () => {
    isWanted = true;
    wake();
  };
  const part = { confirmed: performance.timeOrigin, isSlow: false, trouble: null, askNow };
  const update = async (signal) => {
    const parameters = { known: one(id)?.dataset.version ?? NO_VERSION, ...query() };
    const news = await call(`page/${name}`, parameters, undefined, signal);
    if (news) await show(parsed(news.html), news.version, parameters);
  };
  parts.push(part);
  showState();
  (async () => {
    while (!replaced) {
      if (isWanted || (isFollowing() && !document.hidden)) {
        isWanted = false;
        const asked = Date.now();
        try {
          await patiently(part, update);
          Object.assign(part, { confirmed: asked, trouble: null });
        } catch (error) {
          part.trouble = explained(error);
          if (error instanceof Replaced) stop(error);
        }
      }
      showState();
      if (!isWanted) await new Promise((resolve) => setTimeout((wake = resolve), REST_MS));
    }
  })();
  return askNow;
}

// Has every part ask at once.
export const refresh = () => parts.forEach((part) => part.askNow());

function resume() {
  if (isFollowing() && !document.hidden) refresh();
}

document.addEventListener("visibilitychange", resume);
document.addEventListener("change", ({ target }) => target.id === "follow" && resume());
