// Synchronises the editor with the server. The YAML source is the only state; the panes are derived from it.

import { HttpError, parseHtml, postJson } from "./http.js";
import { resizeDiagram, revealNode } from "./canvas.js";
import { morphNode } from "./morph.js";

const getById = (id) => document.getElementById(id);
export const source = getById("source");
// The source before and after each edit made in the diagram or a form.
const undoStack = [];
let selectedId = null;
let queue = Promise.resolve();

/** Run tasks sequentially, so that each request sends the source that the previous one produced. */
export function enqueueTask(task) {
  queue = queue.then(task).catch((error) => {
    const sessionMessage =
      error.status === 401 ? "Your session has ended. Sign in from another tab, then continue here." : null;
    getById("editor-error").textContent =
      sessionMessage ?? (error instanceof HttpError ? error.message : "Switchyard is not responding.");
  });
}

export function validateDraft() {
  enqueueTask(() => syncDraft());
}

export function selectNode(node) {
  if (node === selectedId) return;
  selectedId = node;
  validateDraft();
}

export function applyEdit(edit) {
  enqueueTask(async () => {
    try {
      await syncDraft(edit);
    } catch (error) {
      const errorElement = getById(`field-${edit.field}`)?.querySelector(".error-message");
      if (!errorElement || ![400, 409].includes(error.status)) throw error;
      errorElement.toggleAttribute("data-unsaved", true);
      errorElement.textContent = `Not saved: ${error.message}`;
    }
  });
}

export function undoEdit() {
  enqueueTask(() => {
    if (undoStack.at(-1)?.after === source.value) setSource(undoStack.pop().before);
    return syncDraft();
  });
}

export function showLine(line) {
  const start = source.value.split("\n", line - 1).reduce((length, text) => length + text.length + 1, 0);
  source.setSelectionRange(start, `${source.value}\n`.indexOf("\n", start));
  source.scrollTo(0, (line - 1) * parseFloat(getComputedStyle(source).lineHeight) - source.clientHeight / 3);
}

async function syncDraft(edit) {
  const request = { key: getById("key").value, source: source.value, selected: selectedId, edit };
  const response = await postJson("/console/editor/draft", request);
  // The user typed during the request. Keep that input, and reapply the edit to the new source.
  if (source.value !== request.source) return edit && syncDraft(edit);
  if (response.source !== request.source) {
    undoStack.push({ before: request.source, after: response.source });
    setSource(response.source);
  }
  if (selectedId === request.selected) selectedId = response.selected;
  renderPanes(parseHtml(response.html), edit);
}

function setSource(text) {
  const { scrollTop } = source;
  source.value = text;
  source.scrollTop = scrollTop;
}

function renderPanes(panes, edit) {
  getById("editor-error").textContent = "";
  // Undo is enabled only if nothing has been typed since the last edit.
  getById("undo").disabled = undoStack.at(-1)?.after !== source.value;
  const previousId = document.querySelector(".node[aria-current]")?.dataset.node;
  for (const id of ["diagnostics", "graph", "form"]) {
    const newPane = panes.getElementById(id);
    // Invalid YAML has no diagram or form. The previous pane stays visible but inert.
    getById(id).inert = !newPane;
    if (newPane) morphNode(getById(id), newPane);
  }
  for (const control of getById("form").querySelectorAll("[data-field]:not(:focus)")) {
    control.value = panes.getElementById(control.id)?.value ?? control.value;
  }
  const node = document.querySelector(".node[aria-current]");
  const hasMoved = node && (edit || node.dataset.node !== previousId);
  resizeDiagram();
  if (hasMoved) revealNode(node);
  if (hasMoved && document.activeElement !== source) showLine(Number(node.dataset.line));
}
