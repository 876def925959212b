// The files of this folder are joined into one function, which runs in an isolated world of every
// document before the page's own scripts. This one knows elements: their ids and the tree as rendered.
/// <reference lib="es2024" />

const documentID = Math.random().toString(36).slice(2, 10);

/** @type {Map<Element, number>} */
const ids = new Map();
/** @type {Map<number, Element>} */
const elements = new Map();
let lastID = 0;

/** @type {Map<Element, ShadowRoot>} The closed shadow roots that DevTools has handed over, by host. */
const closedRoots = new Map();
/** @type {Set<ShadowRoot>} */
const metRoots = new Set();
let closedRootsMade = 0;
performance.addEventListener('belay-closed-root', () => { closedRootsMade++; });
/** @type {WeakMap<Element, string>} The DevTools id of the frame in each frame element. */
const frameIDs = new WeakMap();
/** @type {WeakSet<Element>} Fields whose value is never read out, whatever their type becomes. */
const secretFields = new WeakSet();

/** @param {string} list */
function words(list) {
  return new Set(list.split(' '));
}

/** @param {Element} el */
function idOf(el) {
  let id = ids.get(el);
  if (!id) {
    ids.set(el, id = ++lastID);
    elements.set(id, el);
  }
  return id;
}

/** @param {Element} el */
function nodeOf(el) {
  return `${documentID}:${idOf(el)}`;
}

/** @param {string} node */
function elementOf(node) {
  const [owner, id] = node.split(':');
  return owner === documentID ? elements.get(Number(id)) : undefined;
}

function forgetDetached() {
  for (const [id, el] of elements) {
    if (dom(el).isConnected) continue;
    elements.delete(id);
    ids.delete(el);
  }
}

/** @param {Element} el */
function shadowOf(el) {
  const root = dom(el).shadowRoot ?? (closedRoots.size ? closedRoots.get(el) : undefined);
  if (root) metRoots.add(root);
  return root;
}

/** Counts the elements of the document and of the shadow roots that have been met, without visiting each. */
function knownCount() {
  let count = document.getElementsByTagName('*').length;
  for (const root of metRoots) {
    if (root.isConnected) count += root.querySelectorAll('*').length;
    else metRoots.delete(root);
  }
  return count;
}

/** Reports whether a new element can bring a closed shadow root that the hook has not announced: one parsed, copied, or made earlier. */
function mayGainClosedRoots() {
  return closedRootsMade > 0 || closedRoots.size > 0 || metRoots.size > 0 || builtIn(document).readyState === 'loading' || !!builtIn(document).querySelector('template');
}

/** Lists the document and every known shadow root in it. */
function allRoots() {
  /** @type {(Document | ShadowRoot)[]} */
  const roots = [document];
  for (const root of roots) {
    for (const el of root.querySelectorAll('*')) {
      const shadow = shadowOf(el);
      if (shadow) roots.push(shadow);
    }
  }
  return roots;
}

/**
 * Gives the element that an event goes to next on its way up.
 * @param {Element} el
 * @returns {Element | null}
 */
function parentOf(el) {
  const parent = dom(el).parentNode;
  if (parent instanceof ShadowRoot) return parent.host;
  if (!(parent instanceof Element)) return null;
  const slots = shadowOf(parent)?.querySelectorAll('slot') ?? [];
  return [...slots].find((slot) => slot.assignedElements().includes(el)) ?? parent;
}

/**
 * Lists el and its ancestors, nearest first.
 * @param {Element | null} el
 */
function lineage(el) {
  const line = [];
  for (; el; el = parentOf(el)) line.push(el);
  return line;
}

/**
 * Gives the nodes rendered inside el when they are not simply its children.
 * @param {Element} el
 * @param {string} tag
 * @returns {Node[] | undefined}
 */
function substitutes(el, tag) {
  if (tag === 'slot' && el instanceof HTMLSlotElement) {
    const assigned = el.assignedNodes();
    return assigned.length ? assigned : undefined;
  }
  if (tag === 'details' && !dom(el).hasAttribute('open')) return [...dom(el).querySelectorAll(':scope > summary')];
  const shadow = shadowOf(el);
  return shadow && [...shadow.childNodes];
}

/** @param {Element} el */
function childrenOf(el) {
  return substitutes(el, dom(el).localName) ?? dom(el).childNodes;
}

/**
 * Is childrenOf for the walks over a whole page, where it takes half the time. Most elements hold only text, which comes in one piece.
 * @param {Element} el
 * @param {string} tag
 * @param {(node: Node) => boolean | void} visit returns true to stop
 * @returns {string | undefined} el's text if it holds nothing else, and then nothing is visited
 */
function visitChildren(el, tag, visit) {
  const others = substitutes(el, tag);
  if (!others && !dom(el).firstElementChild) return dom(el).textContent ?? '';
  let index = 0;
  for (let node = others ? others[0] : dom(el).firstChild; node; node = others ? others[++index] : dom(node).nextSibling) {
    if (visit(node)) break;
  }
  return undefined;
}

/** @param {Element} el */
function isVisible(el) {
  if (el instanceof HTMLAreaElement) return imageOf(el) !== undefined;
  if (getComputedStyle(el).display === 'contents') return boxesOf(el).length > 0;
  return dom(el).checkVisibility({ visibilityProperty: true }) && boxesOf(el).length > 0;
}

/**
 * Lists the rectangles that el covers, or that its content does if it has none of its own.
 * @param {Element} el
 */
function boxesOf(el) {
  if (el instanceof HTMLAreaElement) return boxesOfArea(el);
  /** @param {Element | Range} source */
  const filled = (source) => [...source.getClientRects()].filter((box) => box.width > 0 && box.height > 0);
  const own = filled(dom(el));
  if (own.length) return own;
  const range = new Range();
  range.selectNodeContents(el);
  return filled(range);
}

/**
 * Finds the image on show that el is an area of.
 * @param {Element} el
 * @returns {HTMLImageElement | undefined}
 */
function imageOf(el) {
  const map = el instanceof HTMLAreaElement && dom(el).closest('map');
  if (!map) return undefined;
  const images = /** @type {Document | ShadowRoot} */ (dom(el).getRootNode()).querySelectorAll('img');
  return [...images].find((image) => image.useMap && [map.name, map.id].includes(image.useMap.replace(/^#/, '')) && isVisible(image));
}

/** @param {HTMLAreaElement} area */
function boxesOfArea(area) {
  const image = imageOf(area);
  if (!image) return [];
  const box = image.getBoundingClientRect(), scale = box.width / image.offsetWidth;
  let numbers = (area.coords.match(/-?[\d.]+/g) ?? []).map((number) => Number(number) * scale);
  if (!numbers.length) return [box];
  const [x, y, radius] = numbers;
  if (/^circ/i.test(area.shape)) numbers = [x - radius, y - radius, x + radius, y + radius];
  const xs = numbers.filter((_, i) => i % 2 === 0), ys = numbers.filter((_, i) => i % 2);
  const left = Math.min(...xs), top = Math.min(...ys);
  return [new DOMRect(box.x + left, box.y + top, Math.max(...xs) - left, Math.max(...ys) - top)];
}

/**
 * @param {number} x
 * @param {number} y
 */
function elementAt(x, y) {
  let hit = document.elementFromPoint(x, y);
  for (let inner; hit && (inner = shadowOf(hit)?.elementFromPoint(x, y)) && inner !== hit;) hit = inner;
  return hit;
}

function focusedElement() {
  let el = document.activeElement ?? document.documentElement;
  for (let inner; el && (inner = shadowOf(el)?.activeElement);) el = inner;
  return el;
}

/** @param {Element} el */
function isFrame(el) {
  return ('contentWindow' in el || frameIDs.has(el)) && !(el instanceof HTMLFormElement) && !embeddedFile(el);
}

/** @param {Element} el */
function isSecret(el) {
  if (el instanceof HTMLInputElement && el.type === 'password') secretFields.add(el);
  return secretFields.has(el);
}

/**
 * Hides the value of a secret field, and its length.
 * @param {Element} el
 * @param {string} value
 */
function shown(el, value) {
  return isSecret(el) && value ? '[redacted]' : value;
}

/** @param {string} text */
function tidy(text) {
  return text.replace(/\s{2,}|[^\S ]/g, ' ').trim();
}

/**
 * Cuts text and marks the cut, so that the redactor can tell the stump of a secret.
 * @param {string} text
 * @param {number} length
 */
function cut(text, length) {
  return text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text;
}

/** @param {Element} el */
function boxOf(el) {
  return dom(el).getBoundingClientRect();
}
