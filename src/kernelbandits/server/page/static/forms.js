// What all forms do alike. Each has an element of the class `outcome`, which says what came of it.
import { Unreachable, all, one } from "./calls.js";

export function say(form, content, kind = "") {
  const outcome = one(".outcome", form);
  outcome.className = `outcome ${kind}`;
  outcome.replaceChildren(...(typeof content === "string" ? [content] : content.childNodes));
}

// Opens the options at those that a message asks for and that apply to its form, and says whether there are any.
function pointToOptions(form, message) {
  const options = one(form.id === "upload" ? "#reading" : "#for-cells");
  const named = message.match(/--[a-z-]+/g) ?? [];
  for (const label of all("[data-flags]")) {
    const isWanted = options.contains(label) && label.dataset.flags.split(" ").some((flag) => named.includes(flag));
    label.classList.toggle("wanted", isWanted);
    one("#how").open ||= isWanted;
  }
  return one(".wanted") !== null;
}

// Does one thing at a time for a form, and says what went wrong. Whatever was typed stays.
export async function attempt(form, work) {
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  try {
    await work();
    pointToOptions(form, "");
  } catch (error) {
    const lines = [error.message];
    if (error instanceof Unreachable) lines.push("It is safe to try again.");
    if (pointToOptions(form, error.message)) lines.push("That option is marked below, under “How to read results”.");
    // A preview's button stays if the same request may succeed later.
    const retry = error.status >= 500 || error instanceof Unreachable ? one("[data-ticket]", form) : null;
    say(form, lines.join("\n"), "fails");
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
