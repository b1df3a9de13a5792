// An uploaded sheet is previewed, and then recorded.
import { all, call, one, parsed } from "./calls.js";
import { attempt, say } from "./forms.js";
import { optionsIn, sayRecorded } from "./reading.js";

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
