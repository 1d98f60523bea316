// Builds and updates the page. A string only ever becomes a text node, so a payload cannot become markup.

const HANDLERS = /** @type {const} */ (['onclick', 'onchange', 'oninput', 'onsubmit']);

/** @param {Child} child @returns {Node[]} */
export function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child === null || child === undefined || child === false || child === '') return [];
  return [child instanceof Node ? child : document.createTextNode(String(child))];
}

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child} children */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') Reflect.set(element, name, value);
    else if (value === true) element.setAttribute(name, '');
    else if (value !== false && value !== null && value !== undefined) element.setAttribute(name, String(value));
  }
  for (const node of nodes(children)) element.append(node);
  return element;
}

/** @template {keyof HTMLElementTagNameMap} T @param {T} tag @param {Attributes} attributes @param {Child[]} children */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return build(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren(...nodes(children));
}

/**
 * Like `fill`, but keeps the nodes that stay, so that a live update disturbs no focus, selection or scrolling.
 * A node is known by its `data-key`, or else by its place.
 * @param {Element} parent @param {Child} children
 */
export function patch(parent, children) {
  /** @param {Node} node @param {number} place */
  const keyOf = (node, place) => `${node.nodeName} ${(node instanceof HTMLElement && node.dataset.key) || `#${place}`}`;
  const unused = new Set(parent.childNodes);
  const present = new Map([...unused].map((node, place) => [keyOf(node, place), node]));
  const wanted = nodes(children).map((fresh, place) => {
    const kept = present.get(keyOf(fresh, place));
    return kept && unused.delete(kept) ? update(kept, fresh) : fresh;
  });
  unused.forEach((node) => node.remove());
  wanted.forEach((node, place) => {
    if (parent.childNodes[place] !== node) parent.insertBefore(node, parent.childNodes[place] ?? null);
  });
}

/** @param {Node} kept @param {Node} fresh */
function update(kept, fresh) {
  if (kept instanceof Element && fresh instanceof Element) {
    for (const name of kept.getAttributeNames()) if (!fresh.hasAttribute(name) && name !== 'aria-busy') kept.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (kept.getAttribute(name) !== value) kept.setAttribute(name, value);
    for (const name of HANDLERS) Reflect.set(kept, name, Reflect.get(fresh, name));
    if (kept instanceof HTMLInputElement) kept.checked = fresh.hasAttribute('checked');
    patch(kept, [...fresh.childNodes]);
  } else if (kept.nodeValue !== fresh.nodeValue) {
    kept.nodeValue = fresh.nodeValue;
  }
  return kept;
}
