// The forms with which a study is run.
import { showFields } from "./asking.js";
import { one } from "./calls.js";
import { showCards } from "./cards.js";
import { follow } from "./following.js";
import "./results.js";
import "./uploads.js";

follow("waiting", "#waiting", (news, version) => {
  showCards(news);
  showFields(news);
  one("#waiting").dataset.version = version;
});
