// What a control's script may send, where no form says so: the record that it sits in, and the fields around it.

const ROWS = 'tr,li,[role=row],[role=listitem]';
const LOOSE_FIELDS = 'input:not([type=hidden],[type=search],[type=submit],[type=button],[type=reset],[type=image]),select,textarea,[aria-checked=true],[role=row][aria-selected=true]';
const MOST_LOOSE_FIELDS = 200;
/** Clocks and ages change by themselves, and tell no record from another. */
const TIMES = /\b\d{1,2}:\d\d(:\d\d)?\b|\b(\d+|an?|a few)\s?\p{L}+ ago\b|\bjust now\b/giu;

/** @param {Element | undefined} row */
function recordIn(row) {
  if (!row) return '';
  /** @param {Element} cell */
  const onlyButtons = (cell) => textOf(cell) === [...dom(cell).querySelectorAll('button')].map((button) => textOf(button)).join(' ');
  const cells = dom(row).matches('tr,[role=row]') ? [...dom(row).children].filter((cell) => !onlyButtons(cell)) : [row];
  let text = cells.map((cell) => textOf(cell)).join(' · ');
  for (const time of dom(row).querySelectorAll('time,[datetime]')) text = text.replace(textOf(time), '');
  return cut(tidy(text.replace(TIMES, '')), 300);
}

/** @param {Element} el */
function rowOf(el) {
  const line = lineage(el);
  const row = line.find((other) => dom(other).matches(ROWS));
  const laysOut = (row && dom(row).querySelector('table,main')) || line.some((other) => dom(other).matches('nav,[role=menu],[role=toolbar]') && dom(other).contains(row ?? null));
  return laysOut ? undefined : row;
}

/**
 * @param {Element} field
 * @param {Element | undefined} ownRow the control's, which the card shows already
 * @returns {{ label: string, value: string, node: string }[]}
 */
function looseValue(field, ownRow) {
  const input = field instanceof HTMLInputElement ? field : undefined;
  const ticks = input ? input.type === 'checkbox' || input.type === 'radio' : !field.matches('select,textarea');
  if (ticks) {
    const ticked = !input || input.checked;
    const row = rowOf(field);
    return ticked ? [{ label: 'Selected', value: (row !== ownRow && recordIn(row)) || cut(nameOf(field), 300) || 'this row', node: nodeOf(field) }] : [];
  }
  const value = field instanceof HTMLSelectElement
    ? [...field.selectedOptions].map((option) => option.label).join(', ')
    : shown(field, /** @type {HTMLInputElement} */ (field).value);
  return value && isVisible(field) ? [{ label: cut(nameOf(field), 200) || 'Field', value: cut(value, 10000), node: nodeOf(field) }] : [];
}

/**
 * Gives the record that an element is in, and the nearest filled fields that its form would not send.
 * @param {string} node
 */
function surroundings(node) {
  const el = locate({ node });
  const form = formOf(nativeOf(el));
  /** @param {Element} field */
  const isLoose = (field) => !formOf(field) || (formOf(field) === form && !field.getAttribute('name'));
  const row = rowOf(el);
  const record = recordIn(row);
  /** @type {ReturnType<typeof looseValue>} */
  let fields = [];
  for (const section of lineage(el).slice(1)) {
    const bounds = dom(section).matches('form,dialog,[role=dialog],[role=alertdialog],main,body') || (section === row && record !== textOf(el));
    if (!bounds && !dom(section).matches('section,article,fieldset')) continue;
    fields = [...dom(section).querySelectorAll(LOOSE_FIELDS)].filter(isLoose).flatMap((field) => looseValue(field, row));
    if (bounds || fields.length) break;
  }
  const more = fields.splice(MOST_LOOSE_FIELDS).length;
  return { record: record === textOf(el) ? '' : record, fields, more };
}
