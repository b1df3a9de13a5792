// Keeping the parts of a page up to date.
import { call, one, parsed } from "./calls.js";

const REST_MS = 2000; // between a reply and the next question, so that a busy study is not drawn without pause
export const NO_VERSION = -1;

const followers = [];
const troubles = new Map(); // by the part that met each

function showTrouble(part, error) {
  if (error) troubles.set(part, `${error.message} What you see may be out of date; the page keeps trying.`);
  else troubles.delete(part);
  const [message = ""] = troubles.values();
  const banner = one("#trouble");
  if (banner.textContent !== message) banner.textContent = message;
  banner.hidden = !message;
}

// Asks for a part again and again.
export function follow(part, id, show) {
  let wake = () => {};
  let isWanted = false;
  (async () => {
    for (;;) {
      if (isWanted || (one("#follow").checked && !document.hidden)) {
        isWanted = false;
        try {
          const news = await call(`page/${part}`, { known: one(id)?.dataset.version ?? NO_VERSION });
          if (news) await show(parsed(news.html), news.version);
          showTrouble(part, null);
        } catch (error) {
          showTrouble(part, error);
        }
      }
      if (!isWanted) await new Promise((resolve) => setTimeout((wake = resolve), REST_MS));
    }
  })();
  followers.push(() => {
    isWanted = true;
    wake();
  });
}

// Has every part ask at once.
export const refresh = () => followers.forEach((askNow) => askNow());
