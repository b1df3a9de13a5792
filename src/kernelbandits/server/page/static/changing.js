// The forms that change a study. The server draws them, and draws them again when the study's settings change.
import { all, call, one, parsed } from "./calls.js";
import { follow, refresh } from "./following.js";
import { attempt, say } from "./forms.js";
import { fieldsIn, rowsIn } from "./ranges.js";

const places = all("#day, #changing"); // only a traffic test has the first

const textsOf = (fields, key = "name") => Object.fromEntries(fields.map((field) => [field.dataset[key], field.value]));
const cellsIn = (form) => textsOf(all("[data-name]", form));

// For each form that sends its fields, the route and the request.
const REQUESTS = {
  "enter-day": (form) => {
    const rowOf = (row) => ({ candidate: JSON.parse(row.dataset.candidate), cells: textsOf(all("input", row), "column") });
    return ["counts", { day: form.day.value, context: cellsIn(form), rows: all("[data-candidate]", form).map(rowOf) }];
  },
  "add-candidates": (form) => ["candidates", { cells: cellsIn(form) }],
  "add-values": (form) => ["values", { cells: cellsIn(form) }],
  "change-ranges": (form) => {
    const ranges = all("[data-range]", form).map((row) => ({ seen: JSON.parse(row.dataset.range), typed: fieldsIn(row) }));
    return ["ranges", { ranges }];
  },
  "change-limits": (form) => {
    const seen = JSON.parse(one(".shown", form).dataset.shown);
    const removed = all("[name=removed]:checked", form).map((tick) => tick.value);
    return ["limits", { seen, limits: rowsIn(form), removed, excluded: form.excluded?.value ?? "" }];
  },
  "change-baseline": (form) => {
    const seen = one(".shown", form).dataset.shown;
    if (form.arm) return ["baseline", { seen, arm: form.arm.value === "" ? null : Number(form.arm.value) }];
    const edited = all("[data-name]", form).filter((field) => field.value !== field.defaultValue);
    return ["baseline", { seen, cells: form.none?.checked ? null : textsOf(edited) }];
  },
};

// Those of the options under "How to read results" that are set.
function notation(...more) {
  const options = one("#reading").elements;
  return Object.fromEntries(["decimal", "percent", ...more].map((name) => [name, options[name]?.value]).filter(([, value]) => value));
}

// Drawing. A form that is being edited keeps what it showed, which is what the server compares.

const drawings = new Map(); // the latest from the server, by the form's id
const drawn = new WeakMap(); // the HTML that each form shows
const edited = new WeakSet();

function today() {
  const now = new Date();
  return new Date(now - 60_000 * now.getTimezoneOffset()).toISOString().slice(0, 10);
}

// The day, the context and the text of a search outlast a drawing, as does the focus.
function redraw(form, isForced = false) {
  const [old, fresh] = [one(".shown", form), drawings.get(form.id)?.cloneNode(true)];
  if (!fresh || (!isForced && (edited.has(form) || drawn.get(form) === fresh.outerHTML))) return;
  drawn.set(form, fresh.outerHTML);
  const controls = (within) => all("input, select, button", within);
  const focused = controls(old).indexOf(document.activeElement);
  const kept = form.id === "retire" ? "input" : ".kept";
  const values = all(kept, old).map((field) => field.value);
  all(kept, fresh).forEach((field, place) => (field.value = values[place] ?? field.value));
  for (const day of all("[type=date]", fresh)) day.value ||= today();
  old.replaceWith(fresh);
  controls(fresh)[focused]?.focus();
}

function show(html, version) {
  for (const shown of all(".shown", html)) drawings.set(shown.closest("form").id, shown.cloneNode(true));
  for (const place of places) {
    if (!one("form", place)) place.replaceChildren(...one(`[data-for=${place.id}]`, html).childNodes);
    all("form", place).forEach((each) => redraw(each));
  }
  one("#changing").dataset.version = version;
  if (one("#retiring")?.open) return search().catch(() => {}); // the last search may have been refused
}

follow("changing/forms", "#changing", show);

// Sending.

const senders = new WeakMap(); // what sends a form's last request again, with the answers to its questions
const attempts = new WeakMap(); // the same until the form is edited or has made its change

function attemptOf(form) {
  if (!attempts.has(form)) attempts.set(form, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  return attempts.get(form);
}

function posting(form, route, request) {
  const fields = { ...request, attempt: attemptOf(form) };
  return (answers) => call(`page/changing/${route}`, notation(), JSON.stringify({ ...fields, answers }));
}

async function send(form, sender, answers = {}) {
  senders.set(form, sender);
  const sent = attempts.get(form);
  const { html, is_done } = await sender(answers);
  const isAsSent = attempts.get(form) === sent;
  if (!is_done && !isAsSent) return say(form, "The form was edited meanwhile. Send it again.", "preview");
  if (is_done) {
    const news = await call("page/changing/forms", { known: one("#changing").dataset.version }).catch(() => null);
    if (news) await show(parsed(news.html), news.version);
    if (isAsSent) forget(form);
    refresh();
  }
  say(form, parsed(html), is_done ? "" : "preview");
  if (!is_done || !form.contains(document.activeElement)) one(".outcome", form).focus();
}

function forget(form) {
  edited.delete(form);
  attempts.delete(form);
  if (form.file) form.file.value = "";
  redraw(form, true);
}

let searched = { cells: {} };

async function search() {
  const request = searched;
  const { html } = await call("page/changing/search", notation(), JSON.stringify(request));
  if (request !== searched) return;
  const focused = all("#found button").indexOf(document.activeElement);
  one("#found").replaceChildren(...parsed(html).childNodes);
  if (focused >= 0) one("#retire .outcome").focus();
}

async function submit(form, button) {
  const { ticket, request } = button?.dataset ?? {};
  if (ticket) {
    for (const other of all("[data-ticket]", form)) if (other !== button) other.remove(); // only this answer is retried
    return send(form, senders.get(form), JSON.parse(ticket));
  }
  if (request) return send(form, posting(form, "retirement", JSON.parse(request)));
  if (form.id !== "retire") return send(form, posting(form, ...REQUESTS[form.id](form)));
  searched = { cells: cellsIn(form), only_retired: form.only_retired.checked };
  say(form, "");
  await search();
}

async function previewSheet(form) {
  const [file] = form.file.files;
  if (!file) return;
  say(form, `Reading ${file.name}…`, "preview");
  const bytes = await file.arrayBuffer();
  const query = { name: file.name, attempt: attemptOf(form), ...notation("sheet", "encoding") };
  await send(form, (answers) => call("page/changing/sheet", { ...query, answers: JSON.stringify(answers) }, bytes));
}

// A question is about the form as it was, so an edit withdraws it.
function noteEdit({ target }) {
  const form = target.closest("form");
  attempts.delete(form);
  if (form.id !== "retire" && !target.matches(".kept")) edited.add(form);
  if (one("[data-ticket]", form)) say(form, "");
}

for (const place of places) {
  place.addEventListener("input", noteEdit);
  place.addEventListener("change", (event) => {
    if (event.target.matches(".rows")) noteEdit(event);
    if (event.target.type === "file") attempt(event.target.form, () => previewSheet(event.target.form));
    if (event.target.name === "only_retired") event.target.form.requestSubmit();
  });
  place.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(event.target, () => submit(event.target, event.submitter));
  });
  place.addEventListener("reset", (event) => {
    event.preventDefault();
    forget(event.target);
    say(event.target, "");
  });
  place.addEventListener("click", ({ target }) => {
    if (target.type === "file") target.value = ""; // or the same file, once it is mended, would be no change
    if (!target.matches("[data-cancel]")) return;
    const { form } = target;
    say(form, "Nothing was changed.", "preview");
    one(".outcome", form).focus();
  });
}

one("#changing").addEventListener(
  "toggle",
  ({ target }) => {
    if (target.id === "retiring" && target.open) search().catch((error) => say(one("#retire"), error.message, "fails"));
  },
  true, // as the event does not bubble
);

one("#reading").addEventListener("change", () => {
  const form = one("#add-sheet");
  if (form?.file.files.length) attempt(form, () => previewSheet(form));
});
