// Keeps the report up to date.
import { all, one } from "./calls.js";
import { follow } from "./following.js";

// The pictures are decoded first, and the tables keep their scroll and focus, so that nothing jumps.
async function showReport(news, version) {
  await Promise.allSettled(all("img", news).map((image) => image.decode()));
  const boxOf = (box) => box.firstElementChild.id || box.firstElementChild.alt;
  const boxes = (within) => all(".scroll, .wide", within);
  const before = new Map(
    boxes(one("#report")).map((box) => [boxOf(box), [box.scrollLeft, box.scrollTop, box === document.activeElement]]),
  );
  news.id = "findings";
  news.dataset.version = version;
  one("#findings")?.remove();
  one("#report").append(news);
  for (const box of boxes(news)) {
    const [left, top, hadFocus] = before.get(boxOf(box)) ?? [0, 0, false];
    box.scrollTo(left, top);
    if (hadFocus) box.focus({ preventScroll: true });
  }
}

follow("report", "#findings", showReport);
