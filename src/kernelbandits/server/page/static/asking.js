// The form that asks for trials.
import { Refused, all, call, one } from "./calls.js";
import { refresh } from "./following.js";
import { onSubmit, say } from "./forms.js";

const keyOf = (field) => JSON.stringify([field.name, field.dataset.context, field.dataset.same]);
const fieldsIn = (within) => all("input, select", within);

// The fields follow the study's settings, and keep what was put in them as far as they still can.
export function showFields(news) {
  const [old, fresh] = [one("#ask-fields"), one("#ask-fields", news)];
  if (old.dataset.digest === fresh.dataset.digest) return;
  const before = new Map(fieldsIn(old).map((field) => [keyOf(field), field]));
  const focused = old.contains(document.activeElement) && keyOf(document.activeElement);
  one("#same", fresh)?.toggleAttribute("open", one("#same", old)?.open ?? false);
  old.replaceWith(fresh);
  for (const field of fieldsIn(fresh)) {
    const { value, checked } = before.get(keyOf(field)) ?? field;
    if (!field.options || [...field.options].some((option) => option.value === value)) field.value = value;
    if (field.type === "checkbox") field.checked = checked;
    if (keyOf(field) === focused) field.focus({ preventScroll: true });
  }
}

function vectorFrom(text, name) {
  return text
    .replace(/^[[(]\s*|\s*[\])]$/g, "")
    .split(/\s*,\s*|\s+/)
    .map((word) => {
      if (/^(null|none|nan?)$/i.test(word)) return null;
      if (word && Number.isFinite(+word)) return +word;
      const fault = word ? `‘${word}’ is no number` : "one is left out";
      throw new Error(`“${name}” takes numbers with commas between them, and ${fault}.`);
    });
}

const READERS = { choice: (text) => JSON.parse(text), number: Number, id: String, vector: vectorFrom };

function valueOf({ value, dataset }) {
  return value.trim() ? READERS[dataset.type](value.trim(), dataset.context) : null;
}

// The library's refusals are clauses, which this makes a sentence of.
function asSentence(error) {
  const cause = error.message.replace(/[^.?]$/, "$&.");
  if (error instanceof Refused && error.field) error.message = `No trial was asked for: ${cause}`;
  throw error;
}

let unanswered = {}; // the last ask that got no reply, whose key a second try must carry

onSubmit("#ask", async (form) => {
  const context = all("[data-context]").map((field) => [field.dataset.context, valueOf(field)]);
  const request = {
    n: form.n.valueAsNumber,
    context: context.length ? Object.fromEntries(context) : null,
    time: form.time?.value.trim() || null,
    same: all("[data-same]:checked").map((box) => box.dataset.same),
  };
  const text = JSON.stringify(request);
  if (unanswered.text !== text) unanswered = { text, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  const body = JSON.stringify({ ...request, key: unanswered.key });
  const { trials } = await call("page/ask", {}, body).catch(asSentence);
  unanswered = {};
  const [first, last] = [trials[0].id, trials.at(-1).id];
  say(form, first === last ? `Asked for trial ${first}.` : `Asked for trials ${first} to ${last}.`);
  refresh();
});
