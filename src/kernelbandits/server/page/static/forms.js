// What all forms do alike. Each has an element of the class `outcome`, which says what came of it.
import { Replaced, Unreachable, all, one } from "./calls.js";
import { refresh } from "./following.js";

const SERVER_ERROR = 500;

export function say(form, content, kind = "") {
  const outcome = one(".outcome", form);
  outcome.className = `outcome ${kind}`;
  outcome.replaceChildren(...(typeof content === "string" ? [content] : content.childNodes));
}

// The labels that a form's outcome quotes: its own, or else those in the element that its `data-options` names.
function quotedBy(form) {
  const text = one(".outcome", form)?.textContent ?? "";
  const quotedIn = (within) => all("label", within).filter((label) => text.includes(`“${wordsOf(label)}”`));
  const labels = quotedIn(form).filter((label) => !label.closest(".outcome"));
  const options = form.dataset.options && one(form.dataset.options);
  return labels.length || !options ? labels : quotedIn(options);
}

const wordsOf = (label) => (one("span", label) ?? label).textContent.trim();

// Marks the controls that the outcome speaks of, and says where those are that were folded away. An error unfolds them.
function pointToControls(form, hasFailed) {
  const labels = quotedBy(form);
  for (const label of all(".wanted")) label.classList.remove("wanted");
  for (const label of labels) label.classList.add("wanted");
  const folded = labels.filter((label) => label.closest("details") && !label.closest("details").contains(form));
  if (!folded.length) return;
  const details = folded[0].closest("details");
  details.open ||= hasFailed;
  const link = Object.assign(document.createElement("button"), { type: "button", className: "link" });
  link.textContent = `“${one("summary", details).textContent.trim()}”`;
  link.addEventListener("click", () => {
    details.open = true;
    folded[0].control.focus();
  });
  const where = document.createElement("p");
  where.className = "where";
  where.append(folded.length > 1 ? "These options are" : "That option is", " marked under ", link, ".");
  one(".outcome .where", form)?.remove();
  one(".outcome", form).append(where);
}

// Does one thing at a time for a form, and says what went wrong. Whatever was typed stays.
export async function attempt(form, work) {
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  try {
    await work();
    pointToControls(form, false);
  } catch (error) {
    const lines = [error.message];
    if (error instanceof Unreachable) lines.push("It is safe to try again.");
    if (error instanceof Replaced) refresh(); // so that the whole page says so
    // A preview's button stays if the same request may succeed later.
    const retry = error.status >= SERVER_ERROR || error instanceof Unreachable ? one("[data-ticket]", form) : null;
    say(form, lines.join("\n"), "fails");
    pointToControls(form, true);
    if (retry) one(".outcome", form).append("\n", retry);
    if (error.questions) one(".outcome", form).append(error.questions);
  } finally {
    form.ariaBusy = "false";
  }
}

export function onSubmit(id, work) {
  const form = one(id);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(form, () => work(form));
  });
}
