// From a target to one element.

/** @typedef {{ text: string, exact?: boolean, flags?: string }} Wording With flags, the text is a regular expression. */

/**
 * @typedef {object} Query
 * @property {string} [node]
 * @property {number} [id]
 * @property {boolean} [focus]
 * @property {Point} [at]
 * @property {string} [accessKey]
 * @property {string} [css]
 * @property {string} [xpath]
 * @property {string} [role]
 * @property {boolean} [label]
 * @property {Wording} [says] the name with role, the label with label, and else the text of the innermost element
 * @property {Wording} [holds] some of the text inside
 * @property {string} [cell] the whole text of one of a row's cells
 * @property {number} [nth]
 * @property {Query} [within]
 */

/** Why an element cannot be used. A passing problem is worth a short wait. */
class Problem {
  /**
   * @param {string} problem
   * @param {'passing' | 'absent' | 'gone' | 'lasting'} kind
   */
  constructor(problem, kind = 'passing') {
    this.problem = problem;
    this.kind = kind;
  }
}

/**
 * Names an element in an error.
 * @param {Element} el
 */
function describe(el) {
  const name = cut(nameOf(el) || (isEditable(el) ? '' : textOf(el)), 60);
  const id = dom(el).getAttribute('id');
  return `${roleOf(el) || `<${dom(el).localName}${id ? `#${cut(id, 40)}` : ''}>`}${name && ` ${JSON.stringify(name)}`}`;
}

/**
 * @param {Query} query
 * @returns {Element}
 */
function locate(query) {
  if (!document.documentElement) throw new Problem('cannot be used, because the page is empty. Load another with browser_navigate');
  if (query.focus) return focusedElement();
  if (query.accessKey) return withAccessKey(query.accessKey);
  if (query.at) return elementAt(query.at.x, query.at.y) ?? document.documentElement;
  if (query.node || query.id) {
    const el = query.node ? elementOf(query.node) : elements.get(query.id ?? 0);
    if (!el?.isConnected) throw new Problem('is gone from the page. Take a new snapshot', 'gone');
    return el;
  }
  const found = matchesOf(query);
  if (!found.length) throw new Problem('matches no element. Take a snapshot and use a reference from it', 'absent');
  const visible = found.length > 1 ? found.filter(isVisible) : found;
  if (visible.length === 1) return visible[0];
  if (!visible.length) throw new Problem(`matches ${found.length} elements, none of them visible`);
  throw new Problem(`matches ${visible.length} visible elements (${visible.slice(0, 3).map(describe).join(', ')}). Use a reference from a snapshot`);
}

/** @param {string} key */
function withAccessKey(key) {
  const holders = allRoots().flatMap((root) => [...root.querySelectorAll('[accesskey]')]);
  const el = holders.findLast((other) => dom(other).getAttribute('accesskey')?.toLowerCase() === key.toLowerCase());
  if (!el) throw new Problem('is the access key of nothing', 'absent');
  return el;
}

/**
 * @param {Query} query
 * @returns {Element[]}
 */
function matchesOf(query) {
  const { within, holds, cell, nth } = query;
  const scopes = new Set(within ? matchesOf(within) : [document.documentElement]);
  let found = query.xpath ? [...new Set([...scopes].flatMap((scope) => alongPath(query.xpath ?? '', scope, !!within)))] : candidatesOf(query);
  if (within && !query.xpath) found = found.filter((el) => lineage(parentOf(el)).some((other) => scopes.has(other)));
  if (query.says) found = saying(found, query, query.says);
  if (holds) found = found.filter((el) => fits(holds, textOf(el)));
  if (cell) found = found.filter((row) => [...dom(row).children].some((el) => tidy(dom(el).textContent ?? '') === tidy(cell) || textOf(el) === tidy(cell)));
  return nth === undefined ? found : found.filter(isVisible).slice(nth).slice(0, 1);
}

/** @param {Query} query */
function candidatesOf({ css, role }) {
  if (css) return select(css);
  const all = allRoots().flatMap((root) => [...root.querySelectorAll('*')]);
  return all.filter((el) => !UNREAD_TAGS.has(dom(el).localName) && (!role || roleOf(el) === role));
}

/**
 * Keeps the elements with a wording. Where some have it whole, those that only contain it are dropped.
 * @param {Element[]} candidates
 * @param {Query} query
 * @param {Wording} wording
 */
function saying(candidates, { role, label }, wording) {
  /** @type {(el: Element) => string} */
  let said = (el) => (dom(el).matches('textarea') ? '' : tidy(dom(el).matches('input[type=submit],input[type=button]') ? nativeName(el) : dom(el).textContent ?? ''));
  if (role) said = (el) => nameOf(el) || textOf(el);
  if (label) said = (el) => [givenName(el), hintOf(el)].find((text) => fits(wording, text)) ?? '';
  const found = candidates.filter((el) => fits(wording, said(el)));
  const outer = new Set(role || label ? [] : found.map((el) => dom(el).parentElement));
  const inner = found.filter((el) => !outer.has(/** @type {HTMLElement} */ (el)) && !dom(el).matches('html'));
  const whole = inner.filter((el) => said(el) === tidy(wording.text));
  return whole.length ? whole : inner;
}

/**
 * @param {Wording} wording
 * @param {string} actual
 */
function fits({ text, exact, flags }, actual) {
  if (flags === undefined) return exact ? actual === tidy(text) : actual.toLowerCase().includes(tidy(text).toLowerCase());
  try {
    return new RegExp(text, flags).test(actual);
  } catch {
    throw new Problem('has a regular expression that is not valid', 'lasting');
  }
}

/**
 * @param {string} path
 * @param {Element} scope
 * @param {boolean} relative
 */
function alongPath(path, scope, relative) {
  try {
    const found = document.evaluate(relative && path.startsWith('/') ? `.${path}` : path, scope, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
    return Array.from({ length: found.snapshotLength }, (_, i) => found.snapshotItem(i)).filter((node) => node instanceof Element);
  } catch {
    throw new Problem('is not a valid XPath to elements', 'lasting');
  }
}

/**
 * Matches a selector in the document, else in shadow roots, else across a shadow root's edge.
 * @param {string} css
 * @returns {Element[]}
 */
function select(css) {
  /** @type {(root: Document | ShadowRoot, selector: string) => Element[] | undefined} */
  const within = (root, selector) => {
    try {
      return [...root.querySelectorAll(selector)];
    } catch {
      return undefined;
    }
  };
  const light = within(document, css);
  if (!light) throw new Problem('is neither a reference, such as e5, nor a valid selector', 'lasting');
  if (light.length) return light;
  const shadows = /** @type {ShadowRoot[]} */ (allRoots().slice(1));
  const inside = shadows.flatMap((root) => within(root, css) ?? []);
  if (inside.length || !shadows.length) return inside;
  return [...new Set([...css.matchAll(/ +/g)].flatMap(({ index }) => {
    const hosts = new Set(within(document, css.slice(0, index)));
    return shadows.filter((root) => lineage(root.host).some((el) => hosts.has(el))).flatMap((root) => within(root, css.slice(index)) ?? []);
  }))];
}

/**
 * Writes a selector that matches an element alone, from what its author called it.
 * @param {string} node
 */
function uniqueCSS(node) {
  const el = locate({ node });
  const selectors = ['id', 'data-testid', 'name', 'href'].flatMap((attribute) => {
    const value = dom(el).getAttribute(attribute);
    // Libraries number their ids anew at each load.
    if (!value || (attribute === 'id' && /\d{3}|[:«_]r_?\w+[:»_]|^(ember|ext|mui|radix|react)/.test(value))) return [];
    return attribute === 'id' ? `#${CSS.escape(value)}` : `${dom(el).localName}[${attribute}=${JSON.stringify(value)}]`;
  });
  return selectors.find((css) => { const found = select(css); return found.length === 1 && found[0] === el; }) ?? '';
}

/**
 * Finds the control that leads to a table's next page, which a pager may repeat above and below. It gives "" on the last page.
 * @param {Query} query
 */
function nextControl(query) {
  const found = matchesOf(query);
  if (!found.length) throw new Problem('matches no element', 'absent');
  const visible = found.filter(isVisible);
  if (new Set(visible.map((el) => nameOf(el) + hrefOf(el))).size > 1) {
    throw new Problem(`matches different controls (${visible.slice(0, 3).map(describe).join(', ')})`, 'lasting');
  }
  const isOff = (/** @type {Element} */ el) => isDisabled(actorOf(el)) || getComputedStyle(el).pointerEvents === 'none' ||
    lineage(el).slice(0, 2).some((other) => /(^|[\s_-])disabled(\s|$)/i.test(dom(other).getAttribute('class') ?? ''));
  return visible.length && !isOff(visible[0]) ? nodeOf(visible[0]) : '';
}
