// The forms with which a study is run.
import { all, api, call, one, parsed } from "./calls.js";
import { NO_VERSION, follow, refresh } from "./following.js";
import { attempt, onSubmit, say } from "./forms.js";

const NOT_FOUND = 404;

const isChanged = (input) => input.value !== input.defaultValue;
const isEdited = (fieldset) => all("input", fieldset).some(isChanged);

function addCard(card) {
  const cards = one("#cards");
  cards.insertBefore(card, all(".card", cards).find((other) => +other.dataset.id > +card.dataset.id) ?? null);
  one("#waiting").dataset.count = cards.children.length;
}

// A card that stays is left alone, so that it keeps its focus. So is one with something typed, whatever became of it.
function showWaiting(news, version) {
  const cards = one("#cards");
  const fresh = new Map(all(".card", news).map((card) => [card.dataset.id, card]));
  for (const card of all(".card", cards)) {
    if (isEdited(card) || fresh.get(card.dataset.id)?.dataset.seen === card.dataset.seen) fresh.delete(card.dataset.id);
    else card.remove();
  }
  fresh.forEach(addCard);
  one("#waiting-count").replaceWith(one("#waiting-count", news));
  Object.assign(one("#waiting").dataset, { version, count: cards.children.length });
}

follow("waiting", "#waiting", showWaiting);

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

let unanswered = {}; // the last ask that got no reply, whose key a second try must carry

// A word that is no finite number is sent as it is, so that the server names it.
function vectorFrom(text) {
  const words = text.replace(/^[[(]\s*|\s*[\])]$/g, "").split(/\s*,\s*|\s+/);
  return words.map((word) => (/^(null|none|nan?)$/i.test(word) ? null : word && Number.isFinite(+word) ? +word : word));
}

const READERS = { choice: JSON.parse, number: Number, id: String, vector: vectorFrom };

onSubmit("#ask", async (form) => {
  const valueOf = (field) => (field.value.trim() ? READERS[field.dataset.type](field.value.trim()) : null);
  const context = all("[data-context]").map((field) => [field.dataset.context, valueOf(field)]);
  const request = {
    n: form.n.valueAsNumber,
    context: context.length ? Object.fromEntries(context) : null,
    time: form.time?.value.trim() || null,
    same: all("[data-same]:checked").map((box) => box.dataset.same),
  };
  const text = JSON.stringify(request);
  if (unanswered.text !== text) unanswered = { text, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  const { trials } = await call(api("ask"), {}, JSON.stringify({ ...request, key: unanswered.key, wait: true }));
  unanswered = {};
  const [first, last] = [trials[0].id, trials.at(-1).id];
  say(form, first === last ? `Asked for trial ${first}.` : `Asked for trials ${first} to ${last}.`);
  refresh();
});

// Typed results and corrections. Each trial's fieldset holds the version of it that the user saw.

function typedIn(fieldsets, isSent = () => true) {
  const cells = new Map();
  for (const input of fieldsets.flatMap((fieldset) => all("input", fieldset)).filter(isSent)) {
    cells.set(input.dataset.column, [...(cells.get(input.dataset.column) ?? []), input.value]);
  }
  return JSON.stringify({
    ids: fieldsets.map((fieldset) => +fieldset.dataset.id),
    seen: fieldsets.map((fieldset) => fieldset.dataset.seen),
    cells: Object.fromEntries(cells),
  });
}

// Each fieldset goes once it is recorded, or else gets the server's question about it.
async function write(form, fieldsets, path, query, body) {
  const inputs = fieldsets.flatMap((fieldset) => all("input", fieldset));
  for (const input of inputs) input.readOnly = true; // or what is typed meanwhile would go with its fieldset
  const { html, questions } = await call(path, query, body).finally(() => {
    for (const input of inputs) input.readOnly = false;
  });
  for (const fieldset of fieldsets) {
    const question = questions[fieldset.dataset.id];
    one(".question", fieldset)?.remove();
    if (question) fieldset.append(...parsed(question).children);
    else fieldset.remove();
  }
  storeEdits();
  one("#waiting").dataset.version = NO_VERSION;
  if (html) sayRecorded(form, parsed(html));
  else say(form, "");
  one(".question", form)?.focus();
}

onSubmit("#type", async (form) => {
  const filled = all(".card").filter((card) => all(".reward", card).some((input) => input.value.trim()));
  if (!filled.length) throw new Error("Type at least one result.");
  await write(form, filled, "page/typed", optionsIn("#for-cells"), typedIn(filled));
});

async function showCorrection(id) {
  const { html } = await call("page/correction", { id });
  say(one("#find"), "");
  say(one("#correct"), "");
  one("#correction").replaceChildren(...parsed(html).children);
  for (const input of all("#correction input")) input.defaultValue = input.value; // which has lost any line breaks
  return one("#correction fieldset");
}

onSubmit("#find", async (form) => {
  const first = one("input", await showCorrection(form.trial.value));
  storeEdits();
  first.select();
  first.focus();
});

onSubmit("#correct", async (form) => {
  const fieldsets = [one("fieldset", form)];
  const options = { ...optionsIn("#for-cells"), totals: "means" };
  await write(form, fieldsets, "page/typed", options, typedIn(fieldsets, isChanged));
});

for (const form of [one("#type"), one("#correct")]) {
  form.addEventListener("click", ({ target }) => {
    const { change } = target.dataset;
    if (change) attempt(form, () => write(form, [target.closest("fieldset")], "page/change", {}, change));
  });
  form.addEventListener("input", ({ target }) => {
    one(".question", target.closest("fieldset"))?.remove(); // its buttons hold what was typed before
    storeEdits();
  });
}

// What is typed and not yet recorded is kept in the tab's storage, with the version that it was typed over.

const STORAGE_KEY = `kernelbandits ${one("#desk").dataset.study}`;
const editedFieldsets = () => all("fieldset[data-seen]").filter(isEdited);
let toRestore = []; // stored edits that are not back in their fields yet

function storeEdits() {
  const edits = editedFieldsets().map((fieldset) => ({
    isCard: fieldset.matches(".card"),
    id: fieldset.dataset.id,
    seen: fieldset.dataset.seen,
    cells: all("input", fieldset).filter(isChanged).map((input) => [input.dataset.column, input.value]),
  }));
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify([...toRestore, ...edits]));
  } catch {
    // The browser allows no storage. The warning before leaving still comes.
  }
}

// A trial that someone else has told meanwhile gets its card back.
async function cardOf(id) {
  const find = () => one(`.card[data-id="${id}"]`);
  if (!find()) {
    const { html } = await call("page/card", { id });
    if (!find()) addCard(one(".card", parsed(html)));
  }
  return find();
}

async function restoreEdits() {
  toRestore = JSON.parse(sessionStorage.getItem(STORAGE_KEY)) ?? [];
  while (toRestore.length) {
    const { isCard, id, seen, cells } = toRestore[0];
    const fieldset = await (isCard ? cardOf(id) : showCorrection(id)).catch((error) => {
      if (error.status !== NOT_FOUND) throw error;
    });
    toRestore.shift();
    if (!fieldset) continue;
    const texts = new Map(cells);
    fieldset.dataset.seen = seen;
    for (const input of all("input", fieldset)) input.value = texts.get(input.dataset.column) ?? input.value;
    say(fieldset.form, "What you typed before the page was reloaded is not recorded yet.", "preview");
  }
}

restoreEdits().catch((error) => say(one("#type"), `What you typed earlier cannot be shown. ${error.message}`, "fails"));

// The storage goes with the tab.
window.addEventListener("beforeunload", (event) => {
  if (editedFieldsets().length) event.preventDefault();
});

// Uploads.

let chosen = null; // the file's name and bytes, and the user's answers to questions about it
let previewed = null; // the very bytes and options that were shown, so that nothing else is recorded
let isPreviewDue = false; // true if the file or an option has changed during a request

function upload({ bytes, query, keep }, ticket = {}) {
  return call("page/upload", [...Object.entries({ ...query, ...ticket }), ...keep.map((id) => ["keep", id])], bytes);
}

async function preview() {
  const form = one("#upload");
  isPreviewDue = form.ariaBusy === "true";
  if (!chosen || isPreviewDue) return;
  const sheet = { ...chosen, query: { name: chosen.name, ...optionsIn("#reading"), ...chosen.answers } };
  await attempt(form, async () => {
    say(form, `Reading ${sheet.name}…`, "preview");
    const { html, refusal } = await upload(sheet);
    previewed = sheet;
    if (refusal) throw Object.assign(new Error(refusal), { questions: parsed(html) });
    say(form, parsed(html), "preview");
  });
  if (isPreviewDue) await preview();
}

async function recordPreviewed(form, ticket) {
  const sheet = previewed;
  const { html, is_recorded } = await upload(sheet, ticket);
  if (!is_recorded) {
    say(form, parsed(html), "preview");
    one(".outcome", form).focus();
    return;
  }
  if (chosen?.bytes === sheet.bytes) {
    chosen = null;
    form.reset();
  }
  sayRecorded(form, parsed(html));
}

const picker = one("#upload").file;
picker.addEventListener("click", () => (picker.value = "")); // or the same file, once it is mended, would be no change
picker.addEventListener("change", async () => {
  const [file] = picker.files;
  chosen = file && { name: file.name, bytes: await file.arrayBuffer(), keep: [] };
  preview();
});

one("#reading").addEventListener("change", () => {
  delete chosen?.answers;
  preview();
});
onSubmit("#reading", () => {});

one("#upload").addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  const ticket = event.submitter?.dataset.ticket;
  if (ticket) {
    await attempt(form, () => recordPreviewed(form, JSON.parse(ticket)));
    if (isPreviewDue) await preview();
  } else if (event.submitter) {
    const keep = [...previewed.keep, ...all("[data-keep]:checked", form).map((radio) => radio.dataset.keep)];
    chosen = { ...previewed, keep, answers: { amend: true } };
    await preview();
    one(".outcome", form).focus();
  }
});
