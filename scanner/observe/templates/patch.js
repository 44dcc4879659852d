// Makes one element look like another by changing only what differs, so that the reader keeps
// their focus, selection and open folds.
const READERS_OWN = ["open", "data-copied"];

function patch(live, fresh) {
  // Changing text and attributes disturbs nothing. Moving an element drops its focus and its
  // selection, so the moves are made together, and those two are put back afterwards.
  const moves = [];
  patchNode(live, fresh, moves);
  const focused = document.activeElement, selection = getSelection();
  const {anchorNode, anchorOffset, focusNode, focusOffset} = selection;
  for (const [parent, children] of moves) arrange(parent, children);
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({preventScroll: true});
  const lost = selection.anchorNode !== anchorNode || selection.focusNode !== focusNode;
  if (lost && anchorNode?.isConnected && focusNode.isConnected) {
    const within = (node, offset) => Math.min(offset, node.length ?? node.childNodes.length);
    selection.setBaseAndExtent(
      anchorNode, within(anchorNode, anchorOffset), focusNode, within(focusNode, focusOffset));
  }
}

function patchNode(live, fresh, moves) {
  if (live.isEqualNode(fresh)) return;
  if (live.nodeType !== Node.ELEMENT_NODE) return patchText(live, fresh.data);
  for (const name of new Set([...live.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (READERS_OWN.includes(name) || value === live.getAttribute(name)) continue;
    if (value === null) live.removeAttribute(name);
    else live.setAttribute(name, value);
  }
  const wanted = [...fresh.childNodes], kept = counterparts([...live.childNodes], wanted);
  kept.forEach((node, n) => node && patchNode(node, wanted[n], moves));
  moves.push([live, wanted.map((node, n) => kept[n] ?? node)]);
}

// A selection in the part of a text that has not changed stays where it is.
function patchText(node, text) {
  const old = node.data, shortest = Math.min(old.length, text.length);
  let start = 0, end = 0;
  while (start < shortest && old[start] === text[start]) start++;
  while (start + end < shortest && old.at(-1 - end) === text.at(-1 - end)) end++;
  node.replaceData(start, old.length - start - end, text.slice(start, text.length - end));
}

// For each wanted node, the present one that it stands for, if any. The best matches go first.
function counterparts(present, wanted) {
  const free = new Set(present), found = wanted.map(() => undefined);
  const kind = node => `${node.nodeName} ${node.dataset?.key ?? node.classList?.[0] ?? ""}`;
  for (const matches of [(a, b) => a.isEqualNode(b), (a, b) => kind(a) === kind(b)]) {
    wanted.forEach((node, n) => {
      if (found[n]) return;
      found[n] = [...free].find(candidate => matches(candidate, node));
      free.delete(found[n]);
    });
  }
  return found;
}

function arrange(parent, children) {
  for (const node of [...parent.childNodes]) if (!children.includes(node)) node.remove();
  children.forEach((node, n) => {
    if (parent.childNodes[n] !== node) parent.insertBefore(node, parent.childNodes[n] ?? null);
  });
}
