// Editor entry point: translates user input into edits of the draft, and publishes it.

import { parseHtml, postJson } from "./http.js";
import { centreNode } from "./canvas.js";
import { validateDraft, applyEdit, enqueueTask, selectNode, showLine, source, undoEdit } from "./draft.js";
import { dragEdge } from "./edge_drag.js";

// Delay between the last keystroke and validation.
const DEBOUNCE_MS = 250;
const NODE_MIME_TYPE = "application/x-switchyard-node";

const main = document.querySelector("main");
const getById = (id) => document.getElementById(id);
const getClosestData = (element, name) => element.closest(`[data-${name}]`)?.dataset[name];
const DRAFT_KEY = `draft:${location.pathname}${location.search}`;
let publishedSource = source.defaultValue;
// The version that the source is based on. Publishing over any other version requires confirmation.
let base = JSON.parse(main.dataset.base);

/** Build an edit from the `data-do` attribute and the other data attributes of `element` and its ancestors. */
function buildEdit(element) {
  const [action, type, node, port, target] = ["do", "type", "node", "port", "target"].map((name) =>
    getClosestData(element, name),
  );
  return { do: action, type, node, port, target };
}

main.addEventListener("click", ({ target }) => {
  if (target.closest("[data-do]")) applyEdit(buildEdit(target));
  else if (target.closest(".node")) selectNode(getClosestData(target, "node"));
  else if (target.closest("#diagnostics [data-line]")) {
    showLine(Number(getClosestData(target, "line")));
    source.focus();
    selectNodeAtCaret();
  }
});

getById("graph").addEventListener("keydown", (event) => {
  const node = getClosestData(event.target, "node");
  if (node === undefined) return;
  if (event.key === "Enter" || event.key === " ") {
    selectNode(node);
    enqueueTask(() => getById("form").querySelector("[data-field]")?.focus());
  } else if (event.key === "Delete" || event.key === "Backspace") applyEdit({ do: "remove", node });
  else return;
  event.preventDefault();
});

getById("graph").addEventListener("pointerdown", (event) => {
  const handle = event.target.closest(".handle");
  if (!handle || event.button) return;
  event.preventDefault();
  // preventDefault() also prevents the focus change, and a field is saved only on blur.
  document.activeElement.blur();
  dragEdge(handle, (edge) => applyEdit({ do: "connect", ...edge }));
});

main.addEventListener("dragstart", ({ target, dataTransfer }) => {
  if (target.dataset?.type) dataTransfer.setData(NODE_MIME_TYPE, target.dataset.type);
});
getById("graph").addEventListener("dragover", (event) => {
  if (event.dataTransfer.types.includes(NODE_MIME_TYPE)) event.preventDefault();
});
getById("graph").addEventListener("drop", ({ dataTransfer }) =>
  applyEdit({ do: "add", type: dataTransfer.getData(NODE_MIME_TYPE) }),
);

getById("form").addEventListener("change", ({ target }) => {
  const { field } = target.dataset;
  if (field) applyEdit({ do: "set", node: getClosestData(target, "node"), field, text: target.value });
});
getById("form").addEventListener("submit", (event) => {
  event.preventDefault();
  const { port, to } = event.target.elements;
  applyEdit({ do: "connect", node: getClosestData(event.target, "node"), port: port.value, target: to.value });
});
getById("undo").addEventListener("click", undoEdit);

function selectNodeAtCaret() {
  const line = source.value.slice(0, source.selectionStart).split("\n").length;
  const precedingNodes = [...main.querySelectorAll(".node")].filter((node) => Number(node.dataset.line) <= line);
  selectNode(precedingNodes.at(-1)?.dataset.node ?? null);
}

let debounceTimer;
source.addEventListener("input", () => {
  clearTimeout(debounceTimer);
  debounceTimer = setTimeout(() => {
    validateDraft();
    // Queued after validation, which updates the nodes' line numbers.
    enqueueTask(() => document.activeElement === source && selectNodeAtCaret());
  }, DEBOUNCE_MS);
});
source.addEventListener("click", selectNodeAtCaret);
source.addEventListener("keyup", ({ key }) => /^(Arrow|Page|Home|End)/.test(key) && selectNodeAtCaret());

async function publishDraft(replacedVersion) {
  const unsavedField = getById("form").querySelector(".field:has([data-unsaved]) [data-field]");
  if (unsavedField) {
    getById("editor-error").textContent = "Correct the field that is not saved first.";
    unsavedField.focus();
    return;
  }
  const text = source.value;
  const response = await postJson("/console/editor/publish", {
    key: getById("key").value,
    source: text,
    ...replacedVersion,
  });
  if (response.url) {
    publishedSource = text;
    location.assign(response.url);
    return;
  }
  const dialog = getById("publish-conflict");
  dialog.replaceChildren(...parseHtml(response.conflict_html).body.children);
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue === "publish" && enqueueTask(() => publishDraft(response.base));
  dialog.showModal();
}

getById("publish-form").addEventListener("submit", (event) => {
  event.preventDefault();
  enqueueTask(() => publishDraft(base));
});
addEventListener("beforeunload", (event) => source.value !== publishedSource && event.preventDefault());

/** Save the source with its base version, because the page may be reloaded for a newer version. */
function saveDraft() {
  if (source.value === publishedSource) sessionStorage.removeItem(DRAFT_KEY);
  else sessionStorage.setItem(DRAFT_KEY, JSON.stringify({ text: source.value, base }));
}

function restoreDraft() {
  const draft = JSON.parse(sessionStorage.getItem(DRAFT_KEY));
  if (!draft) return;
  source.value = draft.text;
  base = draft.base;
  validateDraft();
}

// Leaving the page fires this too, and a hidden tab may be discarded with no further event.
document.addEventListener("visibilitychange", () => document.hidden && saveDraft());

centreNode(main.querySelector(".node"));
if (document.wasDiscarded || performance.getEntriesByType("navigation")[0]?.type === "back_forward") restoreDraft();
