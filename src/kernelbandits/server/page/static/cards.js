// The cards of the trials whose results can be typed.
import { all, call, one, parsed } from "./calls.js";

export const isChanged = (input) => input.value !== input.defaultValue;
export const isEdited = (fieldset) => all("input", fieldset).some(isChanged);

// Those that lack only some metrics come after those that have no result.
const placeOf = (card) => [+card.matches(".incomplete"), +card.dataset.id];

function addCard(card) {
  const cards = one("#cards");
  const [group, id] = placeOf(card);
  const isAfter = (other) => (placeOf(other)[0] - group || placeOf(other)[1] - id) > 0;
  cards.insertBefore(card, all(".card", cards).find(isAfter) ?? null);
}

// A card that stays is left alone, so that it keeps its focus. So is one with something typed, whatever became of it.
export function showCards(news) {
  const fresh = new Map(all(".card", news).map((card) => [card.dataset.id, card]));
  for (const card of all("#cards .card")) {
    if (isEdited(card) || fresh.get(card.dataset.id)?.dataset.seen === card.dataset.seen) fresh.delete(card.dataset.id);
    else card.remove();
  }
  fresh.forEach(addCard);
  one("#waiting-count").replaceWith(one("#waiting-count", news));
}

// A trial that someone else has told meanwhile gets its card back, with the fields that it had at the version `seen`.
export async function cardOf(id, seen) {
  const find = () => one(`.card[data-id="${id}"]`);
  if (find()?.dataset.seen !== seen) {
    const { html } = await call("page/card", {}, JSON.stringify({ id: +id, seen }));
    find()?.remove();
    addCard(one(".card", parsed(html)));
  }
  return find();
}
