// A field as a person reads it: its caption, and its value in words. The shape is control.Shown.

const FIELDS = 'input:not([type=hidden],[type=submit],[type=button],[type=reset],[type=image]),select,textarea,[contenteditable]:not([contenteditable=false]),[role=checkbox],[role=radio],[role=switch]';
const DIALOGS = 'dialog,[role=dialog],[role=alertdialog],[aria-modal=true],.modal';
const ROWS = 'tr,li,[role=row],[role=listitem]';
const TABLE_ROWS = 'tr,[role=row]';
/** Clocks and ages change by themselves, and tell no record from another. */
const TIMES = /\b\d{1,2}:\d\d(:\d\d)?\b|\b(\d+|an?|a few)\s?\p{L}+ ago\b|\bjust now\b/giu;

/** @type {WeakSet<EventTarget>} Some frameworks keep a field's default equal to its value, so that cannot tell. */
const touchedFields = new WeakSet();

/** @type {Map<Element, string[]>} The headings in the first row of each table, for the current task. */
const columnIndex = new Map();

/** @param {Event} event */
function noteTouched(event) {
  touchedFields.add(event.composedPath()[0]);
}

/**
 * Gives the text of a part of a record, without its buttons and times.
 * @param {Element} el
 */
function steadyText(el) {
  let text = textOf(el);
  for (const part of dom(el).querySelectorAll('time,[datetime],button,input[type=submit],input[type=button]')) {
    const own = textOf(part) || nativeName(part), at = text.lastIndexOf(own);
    if (at >= 0 && (dom(part).matches('time,[datetime]') || !/\d/.test(own))) text = text.slice(0, at) + text.slice(at + own.length);
  }
  return tidy(text.replace(TIMES, ''));
}

/** @param {Element} row */
function cellsOf(row) {
  return dom(row).matches(TABLE_ROWS) ? [...dom(row).children].filter((cell) => dom(cell).checkVisibility()) : [row];
}

/** @param {Element | undefined} row */
function recordIn(row) {
  return row ? cut(cellsOf(row).map(steadyText).filter(Boolean).join(' · '), 300) : '';
}

/**
 * Finds the row of a table or list that an element is in, unless that only lays out the page.
 * @param {Element} el
 */
function rowOf(el) {
  const line = lineage(el);
  const row = line.find((other) => dom(other).matches(ROWS));
  if (!row || dom(row).querySelector('table,main') || dom(row).getElementsByTagName('*')[300]) return undefined;
  return line.some((other) => dom(other).matches('nav,[role=menu],[role=toolbar]') && dom(other).contains(row)) ? undefined : row;
}

/**
 * Gives the heading of each cell in a row, or none if its table has no such headings.
 * @param {Element} row
 */
function columnsOf(row) {
  const table = dom(row).matches(TABLE_ROWS) ? dom(row).closest('table,[role=table],[role=grid],[role=treegrid]') : null;
  const head = table?.querySelector(TABLE_ROWS);
  if (!head || head === row || !head.matches('thead > tr,:has(> th + th),:has(> [role=columnheader])')) return [];
  let columns = columnIndex.get(head);
  if (!columns) columnIndex.set(head, columns = cellsOf(head).map((cell) => cut(textOf(cell), 60)));
  return columns.length === cellsOf(row).length ? columns : [];
}

/**
 * Finds the text just before a field that has no label.
 * @param {Element} field
 */
function textBefore(field) {
  for (const [level, el] of lineage(field).slice(0, 6).entries()) {
    for (let node = dom(el).previousSibling; node; node = dom(node).previousSibling) {
      if (node instanceof Element && (dom(node).matches(`${FIELDS},${HEADINGS}`) || dom(node).querySelector(FIELDS))) return '';
      const text = node instanceof Text ? tidy(node.data) : node instanceof Element && dom(node).checkVisibility() ? steadyText(node) : '';
      // Further out, it may as well be the value in the next cell.
      const labels = level < 3 || /[:：]$/.test(text) || (node instanceof Element && (dom(node).matches(LABELS) || dom(node).querySelector(LABELS)));
      if (/\p{L}/u.test(text)) return text.length <= 40 && labels ? text : '';
    }
    if (dom(el).matches(`form,body,${ROWS},${DIALOGS}`)) break;
  }
  return '';
}

/**
 * Gives the text that shares a box's line, as in a list of tasks.
 * @param {Element} field
 */
function textBeside(field) {
  const parent = dom(field).parentElement;
  return parent && !isEditable(field) && dom(parent).querySelectorAll(FIELDS).length === 1 ? cut(steadyText(parent), 80) : '';
}

/**
 * Gives what the page's code calls a field that has no name, or its cell.
 * @param {Element} field
 */
function nameInCode(field) {
  const names = lineage(field).slice(0, 4).flatMap((el) => ['data-field', 'col-id', 'data-testid'].flatMap((name) => dom(el).getAttribute(name) ?? []));
  return dom(field).hasAttribute('name') ? '' : names[0] ?? '';
}

/**
 * Names a field. In a table that is its column, and the record that tells it from those above and below.
 * @param {Element} field
 */
function captionOf(field) {
  const row = rowOf(field), cells = row ? cellsOf(row) : [];
  const column = row && columnsOf(row)[cells.findIndex((cell) => dom(cell).contains(field))];
  if (dom(field).matches('thead [type=checkbox]') && !givenName(field)) return 'All rows';
  const caption = (givenName(field) || column || textBefore(field) || nameOf(field) || textBeside(field) || nameInCode(field)).replace(/[\s:*]+$/, '');
  const record = column && cells.map(steadyText).find(Boolean);
  return cut(record && !caption.includes(record) ? `${caption} (${cut(record, 40)})` : caption, 200);
}

/**
 * Gives the record that a box selects: that of its row, if the box comes before all of the row's text.
 * @param {Element} box
 */
function recordSelectedBy(box) {
  const row = rowOf(box), cells = row && dom(row).matches(TABLE_ROWS) ? cellsOf(row) : [];
  const own = cells.findIndex((cell) => dom(cell).contains(box));
  return own >= 0 && !cells.slice(0, own + 1).some((cell) => textOf(cell)) && !dom(box).closest('thead') ? recordIn(row) : '';
}

/** @param {Element} radio */
function radiosWith(radio) {
  if (!(radio instanceof HTMLInputElement)) return [...(dom(radio).closest('[role=radiogroup]')?.querySelectorAll('[role=radio]') ?? [radio])];
  const root = /** @type {Document | ShadowRoot} */ (radio.getRootNode());
  return radio.name ? [...root.querySelectorAll(`input[type=radio][name="${CSS.escape(radio.name)}"]`)].filter((other) => formOf(other) === formOf(radio)) : [radio];
}

/**
 * @param {Element} radio
 * @returns {{ key: string, label: string, value: string, initial: string }}
 */
function choiceOf(radio) {
  const radios = radiosWith(radio), group = dom(radio).closest('fieldset,[role=radiogroup]');
  /** @param {Element | undefined} one */
  const inWords = (one) => (one ? recordSelectedBy(one) || nameOf(one) || (dom(one).getAttribute('value') ?? 'on') : '');
  return {
    key: nodeOf(radios[0]), label: (group && givenName(group)) || textBefore(radios[0]) || (dom(radio).getAttribute('name') ?? 'Choice'),
    value: inWords(radios.find(isChecked)), initial: inWords(radios.find((one) => dom(one).hasAttribute('checked'))),
  };
}

/**
 * Reads a field's value, and the one that the page's markup gave it.
 * @param {Element} field
 * @returns {{ key?: string, label?: string, value: string, initial: string, selects?: boolean }}
 */
function wordsOf(field) {
  const role = roleOf(field);
  if (role === 'radio') return choiceOf(field);
  if (role === 'checkbox' || role === 'switch') {
    const record = role === 'checkbox' && recordSelectedBy(field), [on, off] = record ? [record, ''] : ['ticked', 'not ticked'];
    const initially = field instanceof HTMLInputElement ? field.defaultChecked : isChecked(field);
    return { ...(record && { label: 'Selected', selects: true }), value: isChecked(field) ? on : off, initial: initially ? on : off };
  }
  if (field instanceof HTMLSelectElement) {
    /** @param {HTMLOptionElement[]} options */
    const labels = (options) => options.filter((option) => option.value).map((option) => tidy(option.label) || option.value).join(', ');
    const options = [...field.options], marked = options.filter((option) => option.defaultSelected);
    return { value: labels([...field.selectedOptions]), initial: labels(marked.length || field.multiple ? marked : options.slice(0, 1)) };
  }
  if (field instanceof HTMLInputElement && field.files) return { value: [...field.files].map((file) => file.name).join(', '), initial: '' };
  const value = heldText(field);
  return { value, initial: field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement ? field.defaultValue : value };
}

/**
 * @param {Element} field
 * @param {number} length the most of its value that is wanted; 0 for none
 */
function shownOf(field, length) {
  const { key = nodeOf(field), label = captionOf(field), value, initial, selects } = wordsOf(field);
  const dialog = dom(field).closest(DIALOGS);
  return {
    key, label: cut(label, 200), value: length ? cut(shown(field, value), length) : '', selects,
    was: value === initial ? '' : cut(shown(field, initial), 300),
    touched: touchedFields.has(field) || (value !== initial && initial !== ''),
    // A box or a list is often hidden behind one that is drawn.
    unseen: !dom(parentOf(field) ?? field).checkVisibility() || (isEditable(field) && !dom(field).checkVisibility({ visibilityProperty: true })),
    closed: dialog !== null && !dom(dialog).checkVisibility({ visibilityProperty: true }),
  };
}
