// The page that makes a study. It holds the sheet's bytes, so the server keeps nothing until the study is made.
import { all, call, one, parsed } from "./calls.js";
import { attempt, say } from "./forms.js";
import { fieldsIn, rowsIn } from "./ranges.js";

const source = one("#source");
const study = one("#study");
const { aim, times, direction, batch } = study.elements;
let chosen = null; // the file's name and bytes

const start = () => one("[name=start]:checked");
const hasSheet = () => source.elements.source.value === "sheet";
const roleOf = (column) => one("[data-field=role]", column).value;
const columnsAs = (...roles) => (hasSheet() ? all(".column").filter((column) => roles.includes(roleOf(column))) : []);

// Whatever the user has not set follows the starting point and the sheet.

const edited = new WeakSet();
for (const kind of ["input", "change"]) document.addEventListener(kind, ({ target }) => edited.add(target), true);
const isEdited = (element) => all("input, select, textarea", element).some((field) => edited.has(field));

function propose(field, value) {
  if (!edited.has(field)) field.value = value;
}

// Each has a `name`, and the `values` to suggest for it.
function inputs(role) {
  if (hasSheet() || role !== "setting") {
    return columnsAs(role).map(({ dataset }) => ({
      name: dataset.name,
      values: JSON.parse(dataset.values),
      isNumeric: "numeric" in dataset,
      isPrice: "price" in dataset,
    }));
  }
  const typed = rowsIn(one("#typed")).filter(({ name }) => name.trim());
  return typed.map(({ name, kind, values }) => {
    const listed = kind === "list" ? values.split(/\n|;|, /).map((value) => value.trim()).filter(Boolean) : [];
    const isNumeric = listed.every((value) => /^\W*\d/.test(value));
    return { name: name.trim(), values: listed, isNumeric, isPrice: /price/i.test(name) };
  });
}

function results() {
  const ofSheet = columnsAs("result", "replicate").map((column) => {
    const name = roleOf(column) === "replicate" ? column.dataset.result : column.dataset.name;
    return { name, measure: fieldsIn(column).measure, direction: column.dataset.direction };
  });
  const typed = rowsIn(one("#results")).map(({ name, measure }) => ({ name: name.trim(), measure }));
  return [...ofSheet, ...typed.filter(({ name }) => name)];
}

// A name that is gone leaves the list blank, so that what was meant for it never passes to another.
function offer(select, names, words = {}) {
  const wanted = [...new Set(names)];
  const { value, options } = select;
  if (JSON.stringify([...options].map((option) => option.value)) === JSON.stringify(wanted)) return;
  const isNew = !options.length;
  select.replaceChildren(...wanted.map((name) => new Option(words[name] ?? name, name)));
  if (!isNew) select.value = value;
}

// A field for each input. Those that stay keep what was typed.
function showValues(holder, inputs, startsFilled) {
  const before = new Map(all("label", holder).map((label) => [label.firstChild.textContent, label]));
  const labels = inputs.map(({ name, values }, place) => {
    const label = before.get(name) ?? parsed("<label><span></span><input><datalist></datalist></label>").firstChild;
    const [words, input, list] = label.children;
    words.textContent = input.dataset.field = name;
    input.setAttribute("list", (list.id = `${holder.id}-${place}`));
    list.replaceChildren(...values.map((value) => new Option(value)));
    if (startsFilled) propose(input, values[0] ?? "");
    return label;
  });
  const isSame = labels.length === holder.children.length && labels.every((label, at) => label === holder.children[at]);
  if (!isSame) holder.replaceChildren(...labels);
}

const usualResult = one("#results template").content.firstElementChild.cloneNode(true);
usualResult.addEventListener("click", ({ target }) => target.matches("[data-remove]") && edited.add(usualResult));

function showUsualResult() {
  if (isEdited(usualResult) || edited.has(usualResult)) return;
  if (columnsAs("result", "replicate").length) return usualResult.remove();
  one("[data-field=name]", usualResult).value = start().dataset.result;
  one("[data-field=measure]", usualResult).value = start().dataset.measure;
  if (!usualResult.isConnected) one("#results").prepend(usualResult);
}

function update() {
  const usual = start().dataset;
  const isTraffic = start().value === "traffic";
  for (const each of all("[data-start]")) each.hidden = each.dataset.start !== start().value;
  for (const kind of all("#typed .row").filter((row) => !isEdited(row))) {
    one("[data-field=kind]", kind).value = isTraffic ? "list" : "numbers";
  }
  showUsualResult();
  const [settings, measured] = [inputs("setting"), results()];
  const numeric = settings.filter(({ isNumeric }) => isNumeric).map(({ name }) => name);
  const names = measured.map(({ name }) => name);
  offer(aim, names);
  propose(aim, names[0] ?? "");
  const aimed = measured.find(({ name }) => name === aim.value);
  const isEitherWay = usual.direction === "minimize" && aim.value !== usual.result; // a time, or a throughput
  propose(direction, aimed?.direction || (isEitherWay ? "" : usual.direction));
  offer(times, ["", ...numeric], { "": "nothing" });
  const price = settings.find(({ isPrice, isNumeric }) => isPrice && isNumeric);
  propose(times, price && ["successes", "rate"].includes(aimed?.measure) ? price.name : "");
  propose(batch, usual.batch);
  const limited = [...names.filter((name) => name !== aim.value), ...numeric, ...names];
  for (const select of all("#limits .row [data-field=name]")) offer(select, limited);
  for (const range of all("#ranges > div")) range.hidden = !settings.some(({ name }) => name === range.dataset.name);
  for (const reason of all(".reason")) reason.hidden = edited.has(one("[data-field=role]", reason.parentElement));
  showValues(one("#baseline"), settings, false);
  showValues(one("#context"), inputs("context"), true);
}

// Talking to the server.

function reading() {
  const fields = all("#reading [name], #sheets [name]");
  const given = fields.filter((field) => (field.type === "checkbox" ? field.checked : field.value));
  return { file: chosen.name, ...Object.fromEntries(given.map((field) => [field.name, field.value])) };
}

async function send(path, fields, bytes = "") {
  return call(path, {}, await new Blob([JSON.stringify(fields), "\n", bytes]).arrayBuffer());
}

const keyOf = (field) =>
  JSON.stringify([field.closest("[data-name]")?.dataset.name, !field.closest(".row"), field.dataset.field ?? field.value]);

// What the user has said of a column stays, if the sheet is read again and still has that column.
function showProposal(html) {
  const fieldsOf = (element) => all("input, select, textarea", element);
  const before = new Map(fieldsOf(one("#proposal")).filter((f) => edited.has(f)).map((field) => [keyOf(field), field]));
  const news = parsed(html);
  for (const field of fieldsOf(news)) {
    const old = before.get(keyOf(field));
    if (!old || (old.type === "radio" && !old.checked)) continue;
    Object.assign(field, { value: old.value, checked: old.checked });
    edited.add(field);
  }
  one("#proposal").replaceChildren(...news.childNodes);
}

let isReadingDue = false; // true if the file or an option has changed during a request
let isProposalOld = false; // true while the columns on the page may not be the file's

async function read() {
  isProposalOld = true;
  isReadingDue = source.ariaBusy === "true";
  if (!chosen || isReadingDue) return;
  await attempt(source, async () => {
    say(source, `Reading ${chosen.name}…`, "preview");
    const { html, sheets, problem } = await send("new/sheet", { start: start().value, reading: reading() }, chosen.bytes);
    offer(source.elements.sheet, ["", ...sheets], { "": "Choose…" });
    one("#sheets").hidden = sheets.length < 2;
    one("#example").open = false;
    if (html) showProposal(html);
    one("#proposal").hidden = !html;
    isProposalOld = !html;
    if (one("#read[data-visitors]") && start().value !== "traffic" && !isEdited(one("#starts"))) {
      one("[name=start][value=traffic]").checked = isReadingDue = true;
    }
    update();
    say(study, "");
    if (problem) throw new Error(problem);
    say(source, `${chosen.name} has been read for “${one("b", start().parentElement).textContent}”. Its columns are below.`);
  });
  if (isReadingDue) await read();
}

function choose(name, bytes) {
  if (name !== chosen?.name) for (const field of all("#reading [name], #sheets [name]")) reset(field);
  chosen = { name, bytes };
  propose(study.elements.study, name.replace(/\.[^.]*$/, ""));
  read();
}

function reset(field) {
  if (field.type === "checkbox") field.checked = false;
  else field.value = "";
}

const picker = source.elements.file;
picker.addEventListener("click", () => (picker.value = "")); // or the same file, once it is mended, would be no change
picker.addEventListener("change", async () => {
  const [file] = picker.files;
  if (file?.size > picker.dataset.max) say(source, `${file.name} is too large. Copy what is needed to a new file.`, "fails");
  else if (file) choose(file.name, await file.arrayBuffer());
});

one("#try").addEventListener("click", () => {
  picker.value = "";
  choose("example.csv", start().dataset.example);
  one(".outcome", source).focus();
});

source.addEventListener("change", ({ target }) => {
  if (target.name === "start" && chosen?.name === "example.csv" && !picker.value) chosen.bytes = start().dataset.example;
  if (target.matches("[name=start], #reading *, #sheets *")) read();
});
source.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("change", update);
study.addEventListener("input", update);

let isMade = false;

async function make() {
  if (hasSheet() && isProposalOld) throw new Error("The sheet has not been read yet. See the message below its name.");
  const ofSheet = hasSheet() && {
    reading: reading(),
    columns: all(".column").map((column) => ({ name: column.dataset.name, ...fieldsIn(column) })),
    candidates: study.elements.candidates.value,
    ranges: all("#ranges > div:not([hidden])").flatMap(rowsIn),
  };
  const fields = {
    name: study.elements.study.value,
    start: start().value,
    ...(ofSheet || { ranges: rowsIn(one("#typed")) }),
    results: rowsIn(one("#results")),
    aim: aim.value,
    times: start().value === "traffic" ? times.value : "",
    direction: direction.value,
    limits: rowsIn(one("#limits")),
    baseline: fieldsIn(one("#baseline")),
    context: fieldsIn(one("#context")),
    batch: batch.valueAsNumber || 0,
  };
  say(study, "Making the study…", "preview");
  const { page } = await send("new/study", fields, ofSheet ? chosen.bytes : "");
  isMade = true;
  location.assign(page);
}

study.addEventListener("submit", async (event) => {
  event.preventDefault();
  await attempt(study, make);
  one(".outcome", study).scrollIntoView({ block: "nearest" });
});

// Enter in a field would make the study before the rest is filled in. In the last two, that is what it is for.
study.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("input:not([name=study], [name=batch])")) event.preventDefault();
});

window.addEventListener("beforeunload", (event) => {
  if (!isMade && isEdited(study)) event.preventDefault();
});

update();
