// From a target to one element.

/**
 * Exactly one of node, id, focus, at, css, role, label and text is set.
 * @typedef {object} Query
 * @property {string} [node]
 * @property {number} [id]
 * @property {boolean} [focus]
 * @property {Point} [at]
 * @property {string} [css]
 * @property {string} [role]
 * @property {string} [label]
 * @property {string} [text] with css or role, what their matches must hold
 * @property {boolean} [exact]
 * @property {string} [cell] the whole text of one of a row's cells
 * @property {number} [nth]
 * @property {Query} [within]
 */

/** Why an element cannot be used. A passing problem is worth a short wait. */
class Problem {
  /**
   * @param {string} problem
   * @param {'passing' | 'absent' | 'lasting'} kind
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
function sketch(el) {
  const name = cut(nameOf(el) || (isEditable(el) ? '' : textOf(el)), 60);
  const id = el.getAttribute('id');
  return `${roleOf(el) || `<${el.localName}${id ? `#${cut(id, 40)}` : ''}>`}${name && ` ${JSON.stringify(name)}`}`;
}

/**
 * @param {Query} query
 * @returns {Element}
 */
function locate(query) {
  if (query.focus) return focusedElement();
  if (query.at) return elementAt(query.at.x, query.at.y) ?? document.documentElement;
  if (query.node || query.id) {
    const el = query.node ? elementOf(query.node) : elements.get(query.id ?? 0);
    if (!el?.isConnected) throw new Problem('is gone from the page. Take a new snapshot', 'lasting');
    return el;
  }
  const found = matchesOf(query);
  if (!found.length) throw new Problem('matches no element. Take a snapshot and use a reference from it', 'absent');
  const visible = found.length > 1 ? found.filter(isVisible) : found;
  if (visible.length === 1) return visible[0];
  if (!visible.length) throw new Problem(`matches ${found.length} elements, none of them visible`);
  throw new Problem(`matches ${visible.length} visible elements (${visible.slice(0, 3).map(sketch).join(', ')}). Use a reference from a snapshot`);
}

/**
 * @param {Query} query
 * @returns {Element[]}
 */
function matchesOf(query) {
  const { within, cell, nth } = query;
  let found = candidatesOf(query);
  if (cell) found = found.filter((row) => [...row.children].some((el) => tidy(el.textContent ?? '') === tidy(cell) || textOf(el) === tidy(cell)));
  if (within) {
    const scopes = new Set(matchesOf(within));
    found = found.filter((el) => lineage(parentOf(el)).some((other) => scopes.has(other)));
  }
  return nth === undefined ? found : found.filter(isVisible).slice(nth).slice(0, 1);
}

/** @param {Query} query */
function candidatesOf({ css, role, label, text, exact }) {
  const wanted = tidy(label ?? text ?? '');
  /** @param {string} actual */
  const fits = (actual) => (exact ? actual === wanted : actual.toLowerCase().includes(wanted.toLowerCase()));
  if (css) return wanted ? select(css).filter((el) => fits(textOf(el))) : select(css);

  const all = allRoots().flatMap((root) => [...root.querySelectorAll('*')]).filter((el) => !UNREAD_TAGS.has(el.localName));
  /** @type {(el: Element) => string} */
  let wording = (el) => (el.matches('textarea') ? '' : tidy(el.textContent ?? ''));
  if (role) wording = (el) => nameOf(el) || textOf(el);
  if (label) wording = (el) => givenName(el) || hintOf(el);
  const found = all.filter((el) => (!role || roleOf(el) === role) && (!wanted || fits(wording(el))));
  const outer = new Set(role || label ? [] : found.map((el) => el.parentElement));
  const inner = found.filter((el) => !outer.has(/** @type {HTMLElement} */ (el)) && !el.matches('html'));
  const whole = inner.filter((el) => wording(el) === wanted);
  return wanted && whole.length ? whole : inner;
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
  if (!light) throw new Problem('is neither a reference, such as e5, nor a valid CSS selector', 'lasting');
  if (light.length) return light;
  const shadows = /** @type {ShadowRoot[]} */ (allRoots().slice(1));
  const inside = shadows.flatMap((root) => within(root, css) ?? []);
  if (inside.length || !shadows.length) return inside;
  return [...new Set([...css.matchAll(/ +/g)].flatMap(({ index }) => {
    const hosts = new Set(within(document, css.slice(0, index)));
    return shadows.filter((root) => lineage(root.host).some((el) => hosts.has(el))).flatMap((root) => within(root, css.slice(index)) ?? []);
  }))];
}
