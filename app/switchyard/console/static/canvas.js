// Pan and zoom for the diagram. Panning uses native scrolling, so touch and arrow keys need no handlers.

const MIN_SCALE = 0.02;
const MAX_SCALE = 2;
// A large diagram opens at this scale instead of being fitted, because labels are unreadable below it.
const MIN_READABLE_SCALE = 0.7;
const ZOOM_FACTOR = 1.25;
// Pointer movement up to this distance counts as a click.
const DRAG_THRESHOLD_PX = 4;

const getCanvas = () => document.getElementById("canvas");
const getDiagram = () => document.getElementById("diagram");
const getViewBox = () => getDiagram().viewBox.baseVal;
// Null until the user zooms. Until then, the diagram is fitted to the canvas.
let userScale = null;

function getFitScale() {
  const { offsetWidth, offsetHeight } = getCanvas();
  return Math.min(1, (offsetWidth - 4) / getViewBox().width, (offsetHeight - 4) / getViewBox().height);
}

/** Apply the current scale. Call after every change to the diagram. */
export function resizeDiagram() {
  if (getDiagram())
    getDiagram().style.width = `${getViewBox().width * (userScale ?? Math.max(getFitScale(), MIN_READABLE_SCALE))}px`;
}

export function centreNode(node) {
  if (!node) return;
  resizeDiagram();
  const [to, from] = [node, getCanvas()].map((element) => getCentre(element.getBoundingClientRect()));
  getCanvas().scrollBy(to.x - from.x, to.y - from.y);
}

/** Centre `node` unless it is already fully visible. */
export function revealNode(node) {
  if (!node) return;
  const [nodeRect, canvasRect] = [node, getCanvas()].map((element) => element.getBoundingClientRect());
  if (
    nodeRect.left < canvasRect.left ||
    nodeRect.right > canvasRect.right ||
    nodeRect.top < canvasRect.top ||
    nodeRect.bottom > canvasRect.bottom
  )
    centreNode(node);
}

function getCentre({ x, y, width, height }) {
  return { x: x + width / 2, y: y + height / 2 };
}

/** Multiply the scale by `factor`, keeping the point under `anchor` fixed. */
function zoomBy(factor, anchor = getCentre(getCanvas().getBoundingClientRect())) {
  const before = getDiagram().getBoundingClientRect();
  userScale = Math.min(
    MAX_SCALE,
    Math.max(Math.min(MIN_SCALE, getFitScale()), (factor * before.width) / getViewBox().width),
  );
  resizeDiagram();
  const after = getDiagram().getBoundingClientRect();
  const scaleRatio = after.width / before.width;
  getCanvas().scrollBy(
    after.x + (anchor.x - before.x) * scaleRatio - anchor.x,
    after.y + (anchor.y - before.y) * scaleRatio - anchor.y,
  );
}

const ZOOM_ACTIONS = {
  in: () => zoomBy(ZOOM_FACTOR),
  out: () => zoomBy(1 / ZOOM_FACTOR),
  fit: () => {
    userScale = getFitScale();
    resizeDiagram();
  },
};
const KEY_BINDINGS = { "+": ZOOM_ACTIONS.in, "=": ZOOM_ACTIONS.in, "-": ZOOM_ACTIONS.out, 0: ZOOM_ACTIONS.fit };
const isOnCanvas = (event) => event.target.closest?.("#canvas");

/** Call `onMove` until the pointer is released or cancelled, then call `onEnd`. */
export function trackDrag(onMove, onEnd) {
  const controller = new AbortController();
  addEventListener("pointermove", onMove, { signal: controller.signal });
  for (const type of ["pointerup", "pointercancel"]) {
    const onPointerEnd = (event) => {
      controller.abort();
      onEnd(event);
    };
    addEventListener(type, onPointerEnd, { signal: controller.signal });
  }
}

function startPan(downEvent) {
  const { scrollLeft, scrollTop } = getCanvas();
  let hasMoved = false;
  const onMove = ({ x, y }) => {
    hasMoved ||= Math.hypot(x - downEvent.x, y - downEvent.y) > DRAG_THRESHOLD_PX;
    if (hasMoved) getCanvas().scrollTo(scrollLeft + downEvent.x - x, scrollTop + downEvent.y - y);
  };
  const suppressClick = (click) => {
    click.preventDefault();
    click.stopPropagation();
  };
  trackDrag(onMove, () => {
    if (hasMoved) addEventListener("click", suppressClick, { capture: true, signal: AbortSignal.timeout(0) });
  });
}

// Listeners are on the window because the editor adds and removes the diagram element.
addEventListener("resize", resizeDiagram);
addEventListener("click", (event) => ZOOM_ACTIONS[event.target.dataset?.zoom]?.());
addEventListener("dragstart", (event) => isOnCanvas(event) && event.preventDefault());
addEventListener("keydown", (event) => {
  if (isOnCanvas(event) && !event.ctrlKey && !event.metaKey) KEY_BINDINGS[event.key]?.();
});
addEventListener("pointerdown", (event) => {
  // Touch input scrolls natively, except in the editor's diagram, where it may also drag an edge.
  const isNativeScroll = event.pointerType === "touch" && !event.target.closest(".editor #diagram");
  const { target, offsetX, offsetY } = event;
  const isOnScrollbar = target === getCanvas() && (offsetX >= target.clientWidth || offsetY >= target.clientHeight);
  if (isOnCanvas(event) && !event.button && !event.defaultPrevented && !isNativeScroll && !isOnScrollbar)
    startPan(event);
});
// A trackpad pinch also fires a wheel event with `ctrlKey` set.
const onWheel = (event) => {
  if (!isOnCanvas(event) || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  zoomBy(ZOOM_FACTOR ** -Math.max(-1, Math.min(1, event.deltaY / 25)), event);
};
addEventListener("wheel", onWheel, { passive: false });
