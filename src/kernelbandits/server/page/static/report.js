// Keeps the decision and then the evidence up to date, for all contexts or for the one that the reader has picked.
import { all, call, one, parsed } from "./calls.js";
import { NO_VERSION, follow } from "./following.js";
import { drawPlots } from "./plots.js";

const decision = one("#decision");
const evidence = one("#evidence, #report");
if (!one("#decided")) decision.append(Object.assign(parsed(""), { id: "decided" })); // the server could not draw it

let picked = ""; // as JSON; empty for all contexts
let wanted = ""; // the same, from the moment that it is picked

// Puts a block in the place of the one with its id. What the reader has opened, scrolled or focused stays so.
function replace(block, within) {
  const old = document.getElementById(block.id);
  const focused = old?.contains(document.activeElement) ? document.activeElement.id : "";
  const opened = old ? all("details[id][open]", old).map(({ id }) => id) : [];
  const scrolled = old ? all(".scroll[id]", old).map(({ id, scrollLeft, scrollTop }) => [id, scrollLeft, scrollTop]) : [];
  for (const details of all("details", block)) details.open = opened.includes(details.id);
  if (old) old.replaceWith(block);
  else within.append(block);
  for (const [id, ...place] of scrolled) document.getElementById(id)?.scrollTo(...place);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

const isEdited = (field) =>
  field.matches("select") ? !field.selectedOptions[0]?.defaultSelected : field.value !== field.defaultValue;

// A picker that is in use is left alone, unless another context has been picked.
function isInUse(picker, news) {
  const isTouched = picker.contains(document.activeElement) || all("[data-input]", picker).some(isEdited);
  return isTouched && picker.dataset.picked === news.dataset.picked;
}

function showDecision(news, version, { context }) {
  if (context !== picked) return;
  const [decided, picker] = [one("#decided"), one("#picker")];
  for (const block of [...news.children]) {
    if (block.id === "picker" && picker && isInUse(picker, block)) continue;
    replace(block, block.id === "compared" ? evidence : decided);
  }
  decided.dataset.version = version;
  askForEvidence();
}

function showEvidence(findings, version, { context }) {
  if (context !== picked) return;
  findings.id = "findings";
  findings.dataset.version = version;
  replace(findings, evidence);
  drawPlots(findings);
}

// The evidence of the last context is dimmed until that of the new one has come.
async function pick(context) {
  const status = one("#picking");
  status.textContent = "Working it out…";
  wanted = context;
  try {
    const { html, version } = await call("page/decision", { context });
    if (context !== wanted) return;
    picked = context;
    status.textContent = "";
    one("#findings")?.setAttribute("data-version", NO_VERSION);
    showDecision(parsed(html), version, { context });
    one("#headline").focus();
  } catch (error) {
    status.textContent = error.message;
  }
}

decision.addEventListener("click", ({ target }) => {
  if ("pick" in target.dataset) pick(target.dataset.pick);
});

decision.addEventListener("submit", (event) => {
  event.preventDefault();
  const valueOf = (field) => (field.value === "" ? null : JSON.parse(field.matches("select") ? field.value : +field.value));
  const values = all("[data-input]", event.target).map((field) => [field.dataset.input, valueOf(field)]);
  pick(JSON.stringify(Object.fromEntries(values)));
});

drawPlots(evidence);
const askForEvidence = follow("evidence", "#findings", showEvidence, () => ({
  context: picked,
  decided: one("#decided").dataset.version ?? NO_VERSION,
}));
follow("decision", "#decided", showDecision, () => ({ context: picked }));
