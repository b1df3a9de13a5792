// The list of studies.
import { all, call, one } from "./calls.js";
import { follow, refresh } from "./following.js";
import { attempt, onSubmit, say } from "./forms.js";

const listing = one("#listing");
const dialog = one("dialog");
const routeOf = (name, action) => `api/studies/${encodeURIComponent(name)}/${action}`;
const LOCAL_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

function filter() {
  const text = one("#filter").value.trim().toLowerCase();
  const rows = all("[data-name]");
  for (const row of rows) row.hidden = !row.dataset.name.toLowerCase().includes(text);
  one("#no-match").hidden = !rows.length || rows.some((row) => !row.hidden);
}

function localiseAndFilter() {
  for (const time of all("time", listing)) time.textContent = LOCAL_TIME.format(new Date(time.dateTime));
  filter();
}

// The control that had the focus gets it again.
function showStudies(news, version) {
  const keyOf = (control) => JSON.stringify([control.closest("[data-name]")?.dataset.name, control.dataset.action]);
  const focused = keyOf(document.activeElement);
  one("#archived", news)?.toggleAttribute("open", one("#archived")?.open ?? false);
  one("#studies").replaceChildren(...news.children);
  one("#studies").dataset.version = version;
  localiseAndFilter();
  all("[data-action]").find((control) => keyOf(control) === focused)?.focus({ preventScroll: true });
}

// The button that had the focus is about to go.
function sayDone(text) {
  say(listing, text);
  one(".outcome", listing).focus({ preventScroll: true });
  refresh();
}

async function move(name, action, done) {
  await attempt(listing, async () => {
    await call(routeOf(name, action), {}, "{}");
    sayDone(`“${name}” ${done}`);
  });
}

const ACTIONS = {
  archive: (name) => move(name, "archive", "is archived. Nothing was deleted; it is under “Archived”, below."),
  restore: (name) => move(name, "restore", "is back on the list."),
  copy(name) {
    const form = one("#copy");
    one("#original").textContent = name;
    form.copy.value = `${name} copy`;
    say(form, "");
    dialog.showModal();
    form.copy.select();
  },
};

listing.addEventListener("click", ({ target }) => {
  ACTIONS[target.dataset.action]?.(target.closest("[data-name]").dataset.name);
});

onSubmit("#copy", async (form) => {
  const body = JSON.stringify({ name: form.copy.value.trim() });
  const { name } = await call(routeOf(one("#original").textContent, "copy"), {}, body);
  dialog.close();
  sayDone(`The copy “${name}” is made.`);
});

one("#cancel").addEventListener("click", () => dialog.close());
one("#filter").addEventListener("input", filter);
localiseAndFilter();
follow("studies", "#studies", showStudies);
