// The rows of ranges.html. Importing this makes their buttons work, wherever and whenever they appear.

// A row's fields, or those of any other element, by their names.
export function fieldsIn(row) {
  const valueOf = (field) => (field.type === "checkbox" ? field.checked : field.value);
  return Object.fromEntries([...row.querySelectorAll("[data-field]")].map((field) => [field.dataset.field, valueOf(field)]));
}

// As the server takes a list of ranges or of limits.
export const rowsIn = (element) => [...(element?.querySelectorAll(".row") ?? [])].map(fieldsIn);

document.addEventListener("click", ({ target }) => {
  const rows = target.closest(".rows");
  if (!rows || !target.matches("[data-add], [data-remove]")) return;
  if (target.matches("[data-add]")) {
    const template = rows.querySelector("template");
    const row = template.content.firstElementChild.cloneNode(true);
    template.before(row);
    row.querySelector("[data-field]").focus();
  } else {
    target.closest(".row").remove();
    rows.querySelector("[data-add]").focus();
  }
  rows.dispatchEvent(new Event("change", { bubbles: true }));
});
