// The options under "How to read results", which hold until something is recorded with them.
import { all, one } from "./calls.js";
import { refresh } from "./following.js";
import { say } from "./forms.js";

export function optionsIn(selector) {
  const chosen = all("[name]", one(selector)).filter((field) => (field.type === "checkbox" ? field.checked : field.value));
  return Object.fromEntries(chosen.map((field) => [field.name, field.value]));
}

// The button that had the focus may be about to go.
export function sayRecorded(form, content) {
  say(form, content);
  one(".outcome", form).focus();
  one("#reading").reset();
  refresh();
}

one("#reading").addEventListener("submit", (event) => event.preventDefault());
