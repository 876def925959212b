// Brings the page up to date in place, keeping focus, scroll, open folds and half-typed text.
import { pageHeaders, showRefusal, signInAgain } from './api.js';
import { steadily } from './steady.js';

/** Attributes that record what the person did, which the server knows nothing of. */
const OWN_ATTRIBUTES = new Set(['open', 'aria-disabled', 'aria-busy', 'data-edited']);

/** @param {Node} node */
const isKept = (node) => node instanceof HTMLElement && 'keep' in node.dataset;

/**
 * Elements with different ids never stand in for each other, so no card inherits another's edits.
 * @param {Node} node
 */
const keyOf = (node) => node instanceof Element ? `${node.nodeName}#${node.getAttribute('id')}#${node.getAttribute('name')}` : node.nodeName;

/**
 * @param {Element} old
 * @param {Element} fresh
 */
function patchChildren(old, fresh) {
  const spare = Map.groupBy([...old.childNodes].filter((node) => !isKept(node)), keyOf);
  const pairs = [...fresh.childNodes].map((node) => ({ node, twin: spare.get(keyOf(node))?.shift() }));
  for (const node of [...spare.values()].flat()) node.remove();
  // Text gives way to elements: moving an element would take the focus from it.
  let cursor = old.firstChild;
  for (const { node, twin } of pairs) {
    while (twin instanceof Element && cursor && cursor !== twin && !(cursor instanceof Element)) cursor = cursor.nextSibling;
    if (twin && twin === cursor) cursor = cursor.nextSibling;
    else old.insertBefore(twin ?? node, cursor);
    if (twin) patch(twin, node);
  }
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function patch(old, fresh) {
  if (old instanceof HTMLOutputElement || old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (OWN_ATTRIBUTES.has(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

/** @type {Set<string>} */
const dismissed = new Set();

/**
 * Lets a card that has ended leave the page.
 * @param {string} id
 */
export function dismiss(id) {
  dismissed.add(id);
  redraw();
}

async function redrawOnce() {
  const address = location.href;
  const shown = [...document.querySelectorAll('[data-follow]')].map((card) => card.id).filter((id) => !dismissed.has(id));
  const response = await fetch(address, { headers: { ...pageHeaders(), 'Belay-Shown': shown.join(' ') } });
  if (response.status === 401) return signInAgain();
  if (response.status >= 500) return; // any other failure means that what the page shows is gone, or no longer theirs to see
  const fresh = new DOMParser().parseFromString(await response.text(), 'text/html').querySelector('main');
  const main = document.querySelector('main');
  if (!fresh || !main || address !== location.href) return;
  const focused = document.activeElement;
  const errors = [...main.querySelectorAll('.form-error')];
  steadily(() => {
    patch(main, fresh);
    dispatchEvent(new Event('redrawn'));
  });
  const lost = errors.find((line) => !line.isConnected);
  if (lost) showRefusal(lost.textContent);
  // The focus goes to the next card, never to a button: Enter pressed twice must not answer two.
  if (!focused?.isConnected) /** @type {HTMLElement} */ (main.querySelector('.card') ?? main).focus({ preventScroll: true });
}

/** @type {Promise<void>} */
let latest = Promise.resolve();
let queued = false;

/** Redraws the page. Calls that come while one is under way share the next. */
export function redraw() {
  if (!queued) {
    queued = true;
    latest = latest.then(() => {
      queued = false;
      return redrawOnce().catch(() => {}); // the live socket shows that belay is out of reach
    });
  }
  return latest;
}
