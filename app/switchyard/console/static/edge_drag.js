// Creates an edge by dragging from a port's handle to a node.

import { trackDrag } from "./canvas.js";

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
// The canvas scrolls automatically while the pointer is within this distance of its border.
const AUTO_SCROLL_MARGIN_PX = 30;

const getScrollDelta = (position, min, max) =>
  (Math.min(0, position - min - AUTO_SCROLL_MARGIN_PX) + Math.max(0, position - max + AUTO_SCROLL_MARGIN_PX)) / 3;

export function dragEdge(handle, onConnect) {
  const diagram = handle.ownerSVGElement;
  const from = { node: handle.closest(".node").dataset.node, port: handle.dataset.port };
  const toDiagramPoint = (x, y) => new DOMPoint(x, y).matrixTransform(diagram.getScreenCTM().inverse());
  const { x, y, width, height } = handle.querySelector("circle").getBoundingClientRect();
  const start = toDiagramPoint(x + width / 2, y + height / 2);
  const previewPath = document.createElementNS(SVG_NAMESPACE, "path");
  previewPath.classList.add("edge-preview");
  let pointer = null;
  let frameId = requestAnimationFrame(renderFrame);

  function renderFrame() {
    frameId = requestAnimationFrame(renderFrame);
    if (!pointer) return;
    const canvasRect = diagram.parentElement.getBoundingClientRect();
    diagram.parentElement.scrollBy(
      getScrollDelta(pointer.x, canvasRect.left, canvasRect.right),
      getScrollDelta(pointer.y, canvasRect.top, canvasRect.bottom),
    );
    const end = toDiagramPoint(pointer.x, pointer.y);
    previewPath.setAttribute("d", `M${start.x} ${start.y}Q${start.x} ${start.y + 40} ${end.x} ${end.y}`);
    diagram.append(previewPath);
  }

  const onMove = (event) => (pointer = event);
  trackDrag(onMove, (event) => {
    cancelAnimationFrame(frameId);
    previewPath.remove();
    const dropElement = document.elementFromPoint(event.x, event.y);
    const target = dropElement?.closest(".node");
    // A release on the starting handle is a click, and must not create a self-loop.
    if (target && event.type === "pointerup" && !handle.contains(dropElement))
      onConnect({ ...from, target: target.dataset.node });
  });
}
