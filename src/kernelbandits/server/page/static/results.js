// Typed results and corrections. Each trial's fieldset holds the version of it that the user saw.
import { all, call, identity, one, parsed } from "./calls.js";
import { cardOf, isChanged, isEdited } from "./cards.js";
import { NO_VERSION, refresh } from "./following.js";
import { attempt, onSubmit, say } from "./forms.js";
import { optionsIn, sayRecorded } from "./reading.js";

const NOT_FOUND = 404;

// A fieldset has null for a column that it has no field for, such as a metric that is recorded already.
function typedIn(fieldsets, isSent = () => true) {
  const cells = new Map();
  fieldsets.forEach((fieldset, row) => {
    for (const { dataset, value } of all("input", fieldset).filter(isSent)) {
      if (!cells.has(dataset.column)) cells.set(dataset.column, Array(fieldsets.length).fill(null));
      cells.get(dataset.column)[row] = value;
    }
  });
  return JSON.stringify({
    ids: fieldsets.map((fieldset) => +fieldset.dataset.id),
    seen: fieldsets.map((fieldset) => fieldset.dataset.seen),
    cells: Object.fromEntries(cells),
    are_cards: fieldsets[0].matches(".card"),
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

async function leaveBlank(form, cards) {
  const { html } = await call("page/blank", {}, JSON.stringify({ ids: cards.map((card) => +card.dataset.id) }));
  for (const card of cards) card.remove();
  storeEdits();
  say(form, parsed(html));
  one(".outcome", form).focus();
  refresh();
}

one("#type").addEventListener("click", ({ target, currentTarget: form }) => {
  if (!target.matches("[value=blank]")) return;
  const card = target.closest(".card");
  const cards = card ? [card] : all(".card.incomplete").filter((each) => !isEdited(each));
  if (cards.length) attempt(form, () => leaveBlank(form, cards));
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
  const counts = all(".total, .count", form); // a total is read along with its n
  const areTotals = Boolean(one(".total", form)) && counts.some(isChanged);
  const options = { ...optionsIn("#for-cells"), totals: areTotals ? "totals" : "means" };
  const isSent = (input) => isChanged(input) || (areTotals && counts.includes(input));
  await write(form, fieldsets, "page/typed", options, typedIn(fieldsets, isSent));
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

const STORAGE_KEY = `kernelbandits ${identity()}`;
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

async function restoreEdits() {
  toRestore = JSON.parse(sessionStorage.getItem(STORAGE_KEY)) ?? [];
  while (toRestore.length) {
    const { isCard, id, seen, cells } = toRestore[0];
    const fieldset = await (isCard ? cardOf(id, seen) : showCorrection(id)).catch((error) => {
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
