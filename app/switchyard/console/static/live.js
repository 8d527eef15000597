// Live updates: refetches the whole page and morphs the DOM to match.

import { HttpError, sendRequest, parseHtml } from "./http.js";
import { revealNode } from "./canvas.js";
import { morphNode } from "./morph.js";

const REFRESH_MS = 3000;
// A busy execution changes constantly. This delay limits the request rate of each viewer.
const LONG_POLL_DELAY_MS = 250;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
let latestRequestId = 0;

async function refreshPage(main) {
  const requestId = ++latestRequestId;
  const page = parseHtml(await (await sendRequest(location.href)).text());
  // Discard a stale response: a later request may be for another URL.
  if (requestId !== latestRequestId) return;
  document.title = page.title;
  morphNode(main, page.querySelector("main"));
}

export async function pollForUpdates(main) {
  const offlineBanner = document.getElementById("offline");
  // Browsers allow six connections per origin, so a hidden tab aborts its long poll.
  let visibilityController = new AbortController();
  document.addEventListener("visibilitychange", () => {
    visibilityController.abort();
    visibilityController = new AbortController();
  });
  while (main.matches("[data-long-poll], [data-refresh]")) {
    await sleep(main.dataset.longPoll && offlineBanner.hidden ? LONG_POLL_DELAY_MS : REFRESH_MS);
    if (document.hidden) continue;
    try {
      if (main.dataset.longPoll && offlineBanner.hidden)
        await sendRequest(main.dataset.longPoll, { signal: visibilityController.signal });
      await refreshPage(main);
      offlineBanner.hidden = true;
    } catch (error) {
      // The session has ended, or the execution has been pruned. A reload shows the server's page for it.
      if (error instanceof HttpError && error.status < 500) return location.reload();
      if (error.name !== "AbortError") offlineBanner.hidden = false;
    }
  }
}

/** Handle same-page links and forms without a reload, so that the diagram keeps its pan and zoom. */
export function enableInPlaceNavigation(main) {
  const refreshOrReload = () => refreshPage(main).catch(() => location.reload());

  async function navigateInPlace(event, url) {
    if (url.pathname !== location.pathname) return;
    event.preventDefault();
    const isPaging = event.target.closest(".pager");
    history.pushState(null, "", url);
    await refreshOrReload();
    if (isPaging) return;
    const inspector = document.getElementById("inspector");
    inspector.scrollTop = 0;
    inspector.firstElementChild.scrollIntoView({ block: "nearest" });
    revealNode(main.querySelector(".node[aria-current]"));
  }

  main.addEventListener("click", (event) => {
    const link = event.target.closest("a[href]");
    const hasModifierKey = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
    if (link && !hasModifierKey) navigateInPlace(event, new URL(link.getAttribute("href"), location));
  });
  main.addEventListener("submit", (event) => {
    const form = event.target;
    if (form.method === "get") navigateInPlace(event, new URL(`?${new URLSearchParams(new FormData(form))}`, location));
  });
  addEventListener("popstate", refreshOrReload);
}
