// Entry point of every page except the editor. Without it, pages work but do not update live.

import { centreNode } from "./canvas.js";
import { pollForUpdates, enableInPlaceNavigation } from "./live.js";

const main = document.querySelector("main");

if (main.matches("[data-in-place]")) enableInPlaceNavigation(main);
pollForUpdates(main);
document.querySelector("[data-back]")?.addEventListener("click", () => history.back());

// Centre the most relevant node: the selected one, else a failed one, a waiting one or the first.
const selectorsByPriority = ["[aria-current]", ":is(.failed, .error, .rejected)", ".waiting", ""];
centreNode(selectorsByPriority.map((selector) => main.querySelector(`.node${selector}`)).find(Boolean));
