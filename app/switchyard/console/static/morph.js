// Updates a DOM tree in place to match a new one, preserving focus, scroll position and typed input.

// User state: the zoom (`style`) and expanded `details` elements (`open`).
const PRESERVED_ATTRIBUTES = new Set(["style", "open"]);

const getId = (node) => node.getAttribute?.("id");

export function morphNode(oldNode, newNode) {
  if (oldNode.isEqualNode(newNode)) return;
  if (oldNode.nodeType !== Node.ELEMENT_NODE) {
    oldNode.nodeValue = newNode.nodeValue;
    return;
  }
  for (const name of new Set([...oldNode.getAttributeNames(), ...newNode.getAttributeNames()])) {
    const value = newNode.getAttribute(name);
    if (PRESERVED_ATTRIBUTES.has(name) || value === oldNode.getAttribute(name)) continue;
    if (value === null) oldNode.removeAttribute(name);
    else oldNode.setAttribute(name, value);
  }
  morphChildren(oldNode, [...newNode.childNodes]);
}

/** Match children by id if they have one, and otherwise by position and tag name. */
function morphChildren(parent, newChildren) {
  const ids = new Set(newChildren.map(getId));
  const oldChildrenById = new Map();
  for (const child of [...parent.children].filter(getId)) {
    if (ids.has(getId(child))) oldChildrenById.set(getId(child), child);
    else child.remove();
  }
  let cursor = parent.firstChild;
  const advanceCursor = () => {
    const current = cursor;
    cursor = cursor.nextSibling;
    return current;
  };
  for (const newNode of newChildren) {
    const nodeWithSameId = oldChildrenById.get(getId(newNode));
    // Moving an element resets its scroll position, so remove the nodes before it instead.
    while (nodeWithSameId && !getId(cursor)) advanceCursor().remove();
    const isMatch = nodeWithSameId
      ? nodeWithSameId === cursor
      : cursor?.nodeName === newNode.nodeName && !getId(cursor) && !getId(newNode);
    if (isMatch) morphNode(advanceCursor(), newNode);
    else if (nodeWithSameId) morphNode(parent.insertBefore(nodeWithSameId, cursor), newNode);
    else parent.insertBefore(newNode, cursor);
  }
  while (cursor) advanceCursor().remove();
}
