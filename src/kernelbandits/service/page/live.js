// Sends the page's forms, and keeps its parts up to date. All HTML comes from the server's templates, which escape it.
"use strict";

const REST_MS = 2000; // between a reply and the next question, so that a busy study is not drawn without pause
const NO_VERSION = -1;

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// Talking to the server.

class Unreachable extends Error {}

async function call(path, query = {}, body = undefined) {
  const url = new URL(path, location.origin + location.pathname);
  url.search = new URLSearchParams(query);
  const isFile = body instanceof ArrayBuffer;
  const headers = { "Content-Type": isFile ? "application/octet-stream" : "application/json" };
  const options = body ? { method: "POST", headers, body: isFile ? body : JSON.stringify(body) } : { cache: "no-store" };
  let response, reply;
  try {
    response = await fetch(url, options);
    reply = await response.json();
  } catch {
    throw new Unreachable("The server cannot be reached.");
  }
  if (!response.ok) throw new Error(reply.detail);
  return reply;
}

function parsed(html) {
  const holder = document.createElement("div");
  holder.innerHTML = html;
  return holder;
}

// Keeping up to date.

const troubles = new Map(); // by the part that met each

function showTrouble(part, error) {
  if (error) troubles.set(part, `${error.message} What you see may be out of date; the page keeps trying.`);
  else troubles.delete(part);
  const [message = ""] = troubles.values();
  const banner = one("#trouble");
  if (banner.textContent !== message) banner.textContent = message;
  banner.hidden = !message;
}

// Asks for a part again and again. Gives a function that has it ask at once.
function follow(part, id, show) {
  let wake = () => {};
  let isWanted = false;
  (async () => {
    for (;;) {
      if (isWanted || (one("#follow").checked && !document.hidden)) {
        isWanted = false;
        try {
          const news = await call(`page/${part}`, { known: one(id)?.dataset.version ?? NO_VERSION });
          if (news) await show(parsed(news.html), news.version);
          showTrouble(part, null);
        } catch (error) {
          showTrouble(part, error);
        }
      }
      if (!isWanted) await new Promise((resolve) => setTimeout((wake = resolve), REST_MS));
    }
  })();
  return () => {
    isWanted = true;
    wake();
  };
}

const isChanged = (input) => input.value !== input.defaultValue;

// A card that stays is left alone, so that it keeps its focus. So is one with something typed, whatever became of it.
function showWaiting(news, version) {
  const cards = one("#cards");
  const fresh = new Map(all(".card", news).map((card) => [card.dataset.id, card]));
  for (const card of all(".card", cards)) {
    if (!fresh.delete(card.dataset.id) && !all("input", card).some(isChanged)) card.remove();
  }
  for (const [id, card] of fresh) {
    cards.insertBefore(card, all(".card", cards).find((other) => +other.dataset.id > +id) ?? null);
  }
  one("#waiting-count").replaceWith(one("#waiting-count", news));
  Object.assign(one("#waiting").dataset, { version, count: cards.children.length });
}

// The pictures are decoded first, and the tables keep their scroll and focus, so that nothing jumps.
async function showReport(news, version) {
  await Promise.allSettled(all("img", news).map((image) => image.decode()));
  const boxOf = (box) => box.firstElementChild.id || box.firstElementChild.alt;
  const boxes = (within) => all(".scroll, .wide", within);
  const before = new Map(
    boxes(one("#report")).map((box) => [boxOf(box), [box.scrollLeft, box.scrollTop, box === document.activeElement]]),
  );
  news.id = "findings";
  news.dataset.version = version;
  one("#findings")?.remove();
  one("#report").append(news);
  for (const box of boxes(news)) {
    const [left, top, hadFocus] = before.get(boxOf(box)) ?? [0, 0, false];
    box.scrollTo(left, top);
    if (hadFocus) box.focus({ preventScroll: true });
  }
}

const followers = [follow("waiting", "#waiting", showWaiting)];
document.addEventListener("DOMContentLoaded", () => followers.push(follow("report", "#findings", showReport)));
const refresh = () => followers.forEach((askNow) => askNow());

// The forms.

function say(form, content, kind = "") {
  const outcome = one(".outcome", form);
  outcome.className = `outcome ${kind}`;
  outcome.replaceChildren(...(typeof content === "string" ? [content] : content.childNodes));
}

// Opens the options at those that a message asks for, and says whether there are any.
function pointToOptions(message) {
  const named = message.match(/--[a-z-]+/g) ?? [];
  for (const label of all("[data-flags]")) {
    const isWanted = label.dataset.flags.split(" ").some((flag) => named.includes(flag));
    label.classList.toggle("wanted", isWanted);
    one("#how").open ||= isWanted;
  }
  return one(".wanted") !== null;
}

// Does one thing at a time for a form, and says what went wrong. Whatever was typed stays.
async function attempt(form, work) {
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  try {
    await work();
    pointToOptions("");
  } catch (error) {
    const lines = [error.message];
    if (error instanceof Unreachable) lines.push("It is safe to try again.");
    if (pointToOptions(error.message)) lines.push("That option is marked below, under “How to read results”.");
    say(form, lines.join("\n"), "fails");
  } finally {
    form.ariaBusy = "false";
  }
}

function onSubmit(id, work) {
  const form = one(id);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(form, () => work(form, event.submitter));
  });
}

// The button that had the focus may be about to go.
function sayRecorded(form, content) {
  say(form, content);
  one(".outcome", form).focus();
  one("#reading").reset();
  refresh();
}

function optionsIn(selector) {
  const chosen = all("[name]", one(selector)).filter((field) => (field.type === "checkbox" ? field.checked : field.value));
  return Object.fromEntries(chosen.map((field) => [field.name, field.value]));
}

function cellsOf(fieldsets, isSent = () => true) {
  const cells = new Map();
  for (const input of fieldsets.flatMap((fieldset) => all("input", fieldset)).filter(isSent)) {
    cells.set(input.dataset.column, [...(cells.get(input.dataset.column) ?? []), input.value]);
  }
  return { ids: fieldsets.map((fieldset) => +fieldset.dataset.id), cells: Object.fromEntries(cells) };
}

const hasResult = (fieldset) => all(".reward", fieldset).some((input) => input.value.trim());

let unanswered = {}; // the last ask that got no reply, whose key a second try must carry

onSubmit("#ask", async (form) => {
  const valueOf = (field) => (field.type === "number" ? field.valueAsNumber : JSON.parse(field.value));
  const context = all("[data-context]").map((field) => [field.dataset.context, valueOf(field)]);
  const request = {
    n: form.n.valueAsNumber,
    context: context.length ? Object.fromEntries(context) : null,
    time: form.time?.value.trim() || null,
  };
  const text = JSON.stringify(request);
  if (unanswered.text !== text) unanswered = { text, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  const { trials } = await call("api/ask", {}, { ...request, key: unanswered.key, wait: true });
  unanswered = {};
  const [first, last] = [trials[0].id, trials.at(-1).id];
  say(form, first === last ? `Asked for trial ${first}.` : `Asked for trials ${first} to ${last}.`);
  refresh();
});

onSubmit("#type", async (form) => {
  const filled = all(".card").filter(hasResult);
  if (!filled.length) throw new Error("Type at least one result.");
  const { html } = await call("page/typed", optionsIn("#for-cells"), cellsOf(filled));
  filled.forEach((card) => card.remove());
  one("#waiting").dataset.version = NO_VERSION;
  sayRecorded(form, parsed(html));
});

let chosen = null; // the file's name and bytes
let previewed = null; // the very bytes and options that were shown, so that nothing else is recorded
let isPreviewDue = false; // true if the file or an option has changed during a preview

async function preview() {
  const form = one("#upload");
  isPreviewDue = form.ariaBusy === "true";
  if (!chosen || isPreviewDue) return;
  const sheet = { bytes: chosen.bytes, query: { name: chosen.name, ...optionsIn("#reading") } };
  await attempt(form, async () => {
    say(form, `Reading ${sheet.query.name}…`, "preview");
    const { html } = await call("page/upload", { ...sheet.query, dry_run: true }, sheet.bytes);
    previewed = sheet;
    say(form, parsed(html), "preview");
  });
  if (isPreviewDue) preview();
}

const picker = one("#upload").file;
picker.addEventListener("click", () => (picker.value = "")); // or the same file, once it is mended, would be no change
picker.addEventListener("change", async () => {
  const [file] = picker.files;
  chosen = file && { name: file.name, bytes: await file.arrayBuffer() };
  preview();
});

one("#reading").addEventListener("change", preview);
onSubmit("#reading", () => {});

onSubmit("#upload", async (form) => {
  if (!previewed) return;
  const { html } = await call("page/upload", previewed.query, previewed.bytes);
  chosen = previewed = null;
  form.reset();
  sayRecorded(form, parsed(html));
});

onSubmit("#find", async (form) => {
  one("#correction").replaceChildren();
  const { html } = await call("page/correction", { id: form.trial.value });
  say(form, "");
  say(one("#correct"), "");
  one("#correction").replaceChildren(parsed(html));
  for (const input of all("#correction input")) input.defaultValue = input.value; // which has lost any line breaks
  one("#correction input").select();
  one("#correction input").focus();
});

onSubmit("#correct", async (form, button) => {
  const fieldset = one("fieldset", form);
  const id = +fieldset.dataset.id;
  if (button?.value === "retract") {
    await call("api/retract", {}, { id });
    sayRecorded(form, `Trial ${id} no longer counts. To bring it back, show it and save it.`);
  } else {
    if (!hasResult(fieldset)) throw new Error("Type the result.");
    const typed = cellsOf([fieldset], (input) => input.matches(".reward") || isChanged(input));
    const { html } = await call("page/typed", { ...optionsIn("#for-cells"), amend: true, totals: "means" }, typed);
    sayRecorded(form, parsed(html));
  }
  one("#correction").replaceChildren();
});
