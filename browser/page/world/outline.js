// The page as lines of a snapshot. Nothing is cut here: Go redacts a line first.

/** Containers that say nothing when they hold one thing. */
const WRAPPERS = words('cell gridcell listitem paragraph generic');
/** Roles that are worth a line with no name and no content. */
const KEPT_EMPTY = words('cell gridcell columnheader rowheader iframe canvas video audio progressbar');
const CHILDLESS_TAGS = words('input textarea select img iframe frame video audio progress meter');
/** With the aria-* ones, the attributes that can give an element a role, a name or a state. */
const TELLING_ATTRIBUTES = words('role title placeholder onclick tabindex draggable contenteditable hidden disabled');
/** Tags that can have a name or a state without any of those. */
const TELLING_TAGS = words('input select textarea meter progress output img svg area fieldset summary');
/** Something clickable that holds more, such as a list that scrolls, keeps its lines. */
const LINES_IN_A_NAME = 5;
const STRUCK_TAGS = words('del s strike');
const SEEN = { visibilityProperty: true };

/** @type {Map<Element, string>} Where each link led, and its name, when Go last heard of it. */
const reportedLinks = new Map();

class Outline {
  /** @type {number[]} */ depths = [];
  /** @type {number[]} The id of each line's element, or 0. */ nodes = [];
  /** @type {string[]} What comes before a line's reference, a tab, and what comes after. */ texts = [];
  /** @type {[Element, string][]} */ links = [];
  /** Text that waits for the end of its block. */ run = '';
  controls = 0;
  partial = false;
  hasFrames = false;
  preformatted = false;

  /**
   * @param {number} budget how many lines to stop after
   * @param {boolean} boxes
   */
  constructor(budget, boxes) {
    this.budget = budget;
    this.boxes = boxes;
  }

  /**
   * @param {number} depth
   * @param {number} node
   * @param {string} text
   */
  add(depth, node, text) {
    this.depths.push(depth);
    this.nodes.push(node);
    this.texts.push(text);
  }

  /** @param {number} length */
  truncate(length) {
    this.depths.length = this.nodes.length = this.texts.length = length;
  }

  takeRun() {
    const text = this.run && tidy(this.run);
    this.run = '';
    return text;
  }

  /** @param {number} depth */
  flush(depth) {
    const text = this.takeRun();
    if (text) this.add(depth, 0, `text\t: ${text}`);
  }

  /**
   * @param {Element} el
   * @param {string} tag
   * @param {number} depth
   * @param {boolean} visible
   */
  children(el, tag, depth, visible) {
    const onlyText = visitChildren(el, tag, (node) => {
      if (this.partial ||= this.texts.length >= this.budget) return true;
      const type = dom(node).nodeType;
      if (type === 3 && visible) this.text(/** @type {Text} */ (node).data, depth);
      if (type === 1) this.element(/** @type {Element} */ (node), depth);
      return false;
    });
    if (onlyText !== undefined && visible) this.text(onlyText || drawnWords(el), depth);
  }

  /**
   * @param {string} data
   * @param {number} depth
   */
  text(data, depth) {
    if (!this.preformatted) {
      this.run += data;
      return;
    }
    data.split('\n').forEach((line, i) => {
      if (i) this.flush(depth);
      this.run += line;
    });
  }

  /**
   * @param {Element} el
   * @param {number} depth
   */
  element(el, depth) {
    const tag = dom(el).localName;
    if (UNREAD_TAGS.has(tag)) return;
    const attributed = dom(el).hasAttributes() && dom(el).getAttributeNames().some((name) => TELLING_ATTRIBUTES.has(name) || name.startsWith('aria-'));
    if (attributed && dom(el).getAttribute('hidden') === 'until-found') return;
    let role = roleOf(el, tag, attributed);
    if (role === 'iframe' && embeddedFile(el) && dom(el).checkVisibility(SEEN)) return this.embed(el, depth);
    // Styles are the dearest thing to read, and controls and cells, which fill long pages, need none.
    if ((role === 'cell' || CONTROL_ROLES.has(role)) && (tag === 'area' ? isVisible(el) : dom(el).checkVisibility(SEEN))) {
      return this.line(el, tag, role, depth, false, attributed);
    }

    const style = getComputedStyle(el);
    const display = style.display;
    if (display === 'none' || tag === 'area') return;
    const visible = style.visibility === 'visible';
    if (!visible) role = '';
    const clickable = visible && !CONTROL_ROLES.has(role) &&
      ((style.cursor === 'pointer' && !inheritsPointer(el)) || (attributed && invitesInput(el))) && !labelsAVisibleField(el);
    if (role || clickable) {
      this.line(el, tag, role || 'generic', depth, clickable, attributed);
    } else if (tag === 'br') {
      this.run += ' ';
    } else if (tag === 'label' && isOnlyAName(el)) {
      this.flush(depth);
      this.children(el, tag, depth, false);
    } else if (isInline(display)) {
      // Without these, an old price reads as a present one, and $12⁹⁹ as $1299.
      const struck = visible && STRUCK_TAGS.has(tag) ? '~~' : '';
      this.run += visible && tag === 'sup' && /^\d/.test(dom(el).textContent ?? '') ? '^' : struck;
      this.children(el, tag, depth, visible);
      this.run += struck;
    } else {
      this.block(el, tag, depth, visible);
    }
  }

  /**
   * @param {Element} el
   * @param {number} depth
   */
  embed(el, depth) {
    const name = givenName(el) || hintOf(el), address = embeddedFile(el).replace(/^(data:[^;,]*).*/s, '$1');
    this.flush(depth);
    this.controls++;
    this.add(depth, idOf(el), `embed${name && ` ${JSON.stringify(name)}`}\t [url=${address}]${this.box(el)}: a file, which a click saves`);
  }

  /**
   * Reads an element with no role. If it holds only text it gets a reference, since it may have a listener.
   * @param {Element} el
   * @param {string} tag
   * @param {number} depth
   * @param {boolean} visible
   */
  block(el, tag, depth, visible) {
    this.flush(depth);
    const start = this.texts.length;
    const outer = this.preformatted;
    this.preformatted ||= tag === 'pre';
    if (!CHILDLESS_TAGS.has(tag)) this.children(el, tag, depth, visible);
    this.preformatted = outer;
    const text = this.texts.length === start && this.takeRun();
    if (text) this.add(depth, idOf(el), `generic\t${this.box(el)}: ${text}`);
    this.flush(depth);
  }

  /**
   * @param {Element} el
   * @param {string} tag
   * @param {string} role
   * @param {number} depth
   * @param {boolean} clickable
   * @param {boolean} attributed
   */
  line(el, tag, role, depth, clickable, attributed) {
    this.flush(depth);
    const at = this.texts.length;
    const controls = this.controls;
    this.add(depth, 0, '');
    let text = this.content(el, tag, depth + 1);
    const nested = this.texts.length - at - 1;

    const telling = attributed || TELLING_TAGS.has(tag) || (clickable && el instanceof SVGElement);
    let name = telling ? givenName(el) : '';
    if (LABELLED_BY_CONTENT.has(role) || (role === 'generic' && this.controls === controls && nested <= LINES_IN_A_NAME)) {
      if (nested && this.controls === controls) {
        this.truncate(at + 1);
        text = textOf(el, true) || textOf(el);
      }
      name ||= text || nameOf(el, role === 'generic' ? '' : role);
    } else if (attributed) {
      name ||= hintOf(el);
    }
    if (text && text === name && (LABELLED_BY_CONTENT.has(role) || !isEditable(el))) text = '';
    if (attributed) text ||= tidy(dom(el).ariaValueText ?? dom(el).ariaValueNow ?? '');

    const control = clickable || CONTROL_ROLES.has(role);
    if (!name && !text && !control) {
      if (!nested && !KEPT_EMPTY.has(role)) return this.truncate(at);
      if (nested === 1 && WRAPPERS.has(role)) return this.unwrap(at);
    }
    if (control || role === 'iframe') this.controls++;
    if (role === 'iframe') this.hasFrames = true;
    const stateful = telling || role === 'heading' || (tag === 'button' && dom(el).matches(':disabled'));
    this.nodes[at] = idOf(el);
    this.texts[at] = `${role}${name ? ` ${JSON.stringify(name)}` : ''}${stateful ? statesOf(el, role) : ''}\t` +
      `${clickable ? ' [cursor=pointer]' : ''}${control ? this.destination(el, tag, name) : ''}${control && !name && !text && !nested ? markOf(el) : ''}${this.box(el)}${text ? `: ${text}` : ''}`;
  }

  /**
   * Adds the lines inside el, or returns its content if that is only text.
   * @param {Element} el
   * @param {string} tag
   * @param {number} depth
   */
  content(el, tag, depth) {
    if (CHILDLESS_TAGS.has(tag)) return this.value(el, depth);
    const start = this.texts.length;
    this.children(el, tag, depth, true);
    if (this.texts.length === start) return this.takeRun();
    this.flush(depth);
    return '';
  }

  /**
   * @param {Element} el
   * @param {number} depth
   */
  value(el, depth) {
    if (el instanceof HTMLSelectElement) {
      for (const option of el.options) {
        const states = `${option.selected ? ' [selected]' : ''}${option.disabled ? ' [disabled]' : ''}`;
        if (!option.hidden || option.selected) this.add(depth, 0, `option ${JSON.stringify(tidy(option.label))}${states}\t`);
      }
    }
    if (el instanceof HTMLInputElement && el.files) return tidy([...el.files].map((file) => file.name).join(', ')) || 'no file chosen';
    if (el instanceof HTMLProgressElement || el instanceof HTMLMeterElement) return `${el.value} of ${el.max}`;
    if (!(el instanceof HTMLInputElement || el instanceof HTMLTextAreaElement) || !isEditable(el)) return '';
    const value = shown(el, el.value);
    return value === tidy(value) ? value : JSON.stringify(value);
  }

  /**
   * Replaces the line at an index by its only child.
   * @param {number} at
   */
  unwrap(at) {
    this.nodes[at] = this.nodes[at + 1];
    this.texts[at] = this.texts[at + 1];
    this.depths.pop();
    this.nodes.pop();
    this.texts.pop();
  }

  /**
   * Notes where a control leads, and writes it out for a link.
   * @param {Element} el
   * @param {string} tag
   * @param {string} name
   */
  destination(el, tag, name) {
    const href = tag === 'a' || tag === 'area' ? dom(el).getAttribute('href') : null;
    if (href === null && !dom(el).hasAttribute('onclick') && !(formOf(el) && submits(el))) return '';
    const told = `${name} ${href}`;
    if (reportedLinks.get(el) !== told) {
      reportedLinks.set(el, told);
      this.links.push([el, name]);
    }
    return href && href !== '#' && !/^\s*(javascript|data):/i.test(href) ? ` [url=${tidy(href)}]` : '';
  }

  /** @param {Element} el */
  box(el) {
    if (!this.boxes) return '';
    const { x, y, width, height } = dom(el).getBoundingClientRect();
    return ` [box=${[x, y, width, height].map(Math.round)}]`;
  }
}

/**
 * Gives what the markup calls a control with no name, which is often all that tells one icon from another.
 * @param {Element} el
 */
function markOf(el) {
  const tooltip = dom(el).getAttributeNames().find((name) => /^data-.*(tooltip(-content|-text)?|title|tip)$/.test(name));
  const mark = (tooltip && dom(el).getAttribute(tooltip)) || dom(el).getAttribute('name') || dom(el).getAttribute('id') ||
    (dom(el).querySelector('svg[class],i[class],span[class]') ?? dom(el)).getAttribute('class');
  return mark && mark.length <= 60 ? ` [hint=${tidy(mark)}]` : '';
}

/** @param {Element} el */
function inheritsPointer(el) {
  const parent = parentOf(el);
  return parent !== null && getComputedStyle(parent).cursor === 'pointer';
}

/** @param {Element} el */
function invitesInput(el) {
  return dom(el).matches('[onclick]:not(html,body),[draggable=true],[tabindex="0"]:not(html,body,[role],iframe)');
}

/** @param {Element} el */
function labelsAVisibleField(el) {
  return el instanceof HTMLLabelElement && el.control?.checkVisibility({ visibilityProperty: true }) === true;
}

/**
 * Reports whether all of a label's text is on its field's line already.
 * @param {Element} label
 */
function isOnlyAName(label) {
  const field = labelsAVisibleField(label) && /** @type {HTMLLabelElement} */ (label).control;
  return field && field.matches('input,select,textarea') && !field.matches('[aria-label],[aria-labelledby],[type=submit],[type=button],[type=reset],[type=image]') &&
    [...label.children].every((child) => child === field);
}

/**
 * Gives the words that a style sheet puts in an empty element, but not its bullets and icons.
 * @param {Element} el
 */
function drawnWords(el) {
  const text = el instanceof HTMLElement && dom(el).hasAttributes() ? drawnText(el) : '';
  return /[\p{L}\p{N}]{2}/u.test(text) ? text : '';
}

let lastOutline = new Outline(0, false);
let lastSerial = 0;
/** @type {Outline | undefined} The last that was of the whole document. */
let lastWhole;

/** Reports whether the document has a line that its last whole reading had not, states and addresses aside. */
function hasNewLines() {
  if (!lastWhole) return false;
  /** @param {Outline} outline */
  const linesOf = ({ nodes, texts }) => texts.map((text, i) => `${nodes[i]} ${text.replace(/ \[[^\]]*\]/g, '')}`);
  const known = new Set(linesOf(lastWhole)), now = new Outline(Infinity, false);
  if (document.documentElement) now.element(document.documentElement, 0);
  for (const [el] of now.links) reportedLinks.delete(el); // Go has not heard of them
  return linesOf(now).some((line) => !known.has(line));
}

/**
 * Reads the document. If Go holds the previous reading, the lines that both start and end with are only counted.
 * @param {{ budget?: number, known?: number, node?: string, boxes?: boolean }} options
 */
function read({ budget, known, node, boxes = false }) {
  const outline = new Outline(budget || Infinity, boxes);
  const root = node ? elementOf(node) : document.documentElement;
  if (root) outline.element(root, 0);
  outline.flush(0);

  const { depths, nodes, texts } = outline;
  const before = known === lastSerial ? lastOutline : new Outline(0, false);
  /** @type {(i: number, j: number) => boolean} */
  const same = (i, j) => nodes[i] === before.nodes[j] && depths[i] === before.depths[j] && texts[i] === before.texts[j];
  const shared = Math.min(texts.length, before.texts.length);
  let start = 0, end = 0;
  while (start < shared && same(start, start)) start++;
  while (start + end < shared && same(texts.length - 1 - end, before.texts.length - 1 - end)) end++;
  lastOutline = outline;
  if (!node && !outline.partial) lastWhole = outline;

  if (!node && elements.size > 2 * texts.length + 1000) {
    forgetDetached();
    reportedLinks.clear();
  }
  // Strings cross to Go many times faster than arrays do.
  return {
    serial: ++lastSerial, start, end,
    depths: depths.slice(start, texts.length - end).join(' '),
    nodes: nodes.slice(start, texts.length - end).join(' '),
    texts: texts.slice(start, texts.length - end).join('\n'),
    links: outline.links.flatMap(([el, name]) => {
      const destination = destinationByGet(el);
      return destination ? { ...destination, name: cut(name, 300) } : [];
    }),
    partial: outline.partial, hasFrames: outline.hasFrames,
    fingerprint: `${mayGainClosedRoots() && knownCount()} ${closedRootsMade}`, focus: focusedElement() === document.body ? 0 : ids.get(focusedElement()), title: tidy(document.title), lang: document.documentElement?.lang,
  };
}
