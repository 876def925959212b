// What a card shows besides a control: the record that it sits in, and the text and the fields around it.

const MOST_LOOSE_FIELDS = 200;
/** The names of fields that are often hidden behind a drawn list of people. */
const ADDRESSEES = /^_?(to|cc|bcc|recipients?|payee)$/i;

/**
 * Gives the text of the row that a control is in, unless that is only the control's own.
 * @param {Element} el
 */
function recordAround(el) {
  const record = recordIn(rowOf(el));
  return record === textOf(el) ? '' : record;
}

/** @param {Element} field */
function fieldAround(field) {
  const selectedRow = dom(field).matches('[role=row]') && recordIn(field);
  return {
    name: dom(field).getAttribute('name') ?? '', node: nodeOf(field),
    shown: selectedRow ? { key: nodeOf(field), label: 'Selected', value: selectedRow, selects: true } : shownOf(field, 10000),
  };
}

/**
 * Lists the nearest filled fields that a control's form would not send.
 * @param {Element} el
 */
function looseFields(el) {
  const form = formOf(nativeOf(el)), row = rowOf(el);
  /** @param {Element} field */
  const isLoose = (field) => !form || !formOf(field) || (formOf(field) === form && !dom(field).getAttribute('name'));
  /** @param {Element} field */
  const isFilled = (field) => (/^(checkbox|radio|switch)$/.test(roleOf(field)) ? isChecked(field) : dom(field).checkVisibility() && !isStandIn(field));
  /** @param {Element} field */
  const isAddressee = (field) => ADDRESSEES.test(dom(field).getAttribute('name') ?? '') && dom(parentOf(field) ?? field).checkVisibility();
  for (const section of lineage(el).slice(1)) {
    const bounds = dom(section).matches(`form,main,body,${DIALOGS}`) || (section === row && recordAround(el));
    if (!bounds && !dom(section).matches('section,article,fieldset')) continue;
    const fields = [...dom(section).querySelectorAll(`${FIELDS},[role=row][aria-selected=true]`)]
      .filter((field) => isLoose(field) && (isFilled(field) || isAddressee(field)) && !dom(field).matches('[type=search],[role=searchbox]'))
      .map(fieldAround).filter(({ name, shown }) => shown.value && !('unseen' in shown && ((shown.unseen && !ADDRESSEES.test(name)) || shown.closed)));
    if (bounds || fields.length) return fields;
  }
  return [];
}

/**
 * Reads what is around a control, and what has become of the fields that were given input.
 * @param {string} node
 * @param {string[]} entered
 */
function surroundings(node, entered) {
  /** @param {Element | undefined} el */
  const inPage = (el) => (el && dom(el).isConnected ? [el] : []);
  // The text of an editor or a drawn list is not in the field that takes its keys.
  const holdsValue = (/** @type {Element} */ field) => dom(field).matches(FIELDS) && !isStandIn(field) && !(isCombobox(field) && !heldText(field));
  const touched = [...builtIn(document).querySelectorAll(FIELDS)].filter((field) => touchedFields.has(field) && !dom(field).matches('[type=search],[role=searchbox]'));
  const given = [...new Set([...entered.flatMap((each) => inPage(elementOf(each))), ...touched])].filter(holdsValue).slice(0, MOST_LOOSE_FIELDS).map(fieldAround);
  const [el] = inPage(elementOf(node));
  if (!el) return { given };
  const fields = looseFields(el), more = fields.splice(MOST_LOOSE_FIELDS).length;
  return { headings: headingOver(el), title: titleOver(el), lines: printedAround(el), fields, given, more };
}

/**
 * Finds the part of the window of that size that has most of what is about a control. It has the control too, unless that stands alone.
 * @param {string} node
 * @param {number} width
 * @param {number} height
 * @returns {Point} its corner, from the control's
 */
function bestView(node, width, height) {
  const el = locate({ node }), own = boxOf(el), row = rowOf(el), scope = scopesOf(el).at(-1) ?? el, margin = 8;
  /** @type {{ box: DOMRect, weight: number }[]} */
  const marks = [...dom(scope).querySelectorAll(FIELDS)].filter((field) => touchedFields.has(field)).map((field) => {
    const { x, y, height: tall } = boxOf(field);
    return { box: new DOMRect(x, y, 100, Math.min(tall, 30)), weight: 30 };
  });
  const texts = builtIn(document).createTreeWalker(scope, NodeFilter.SHOW_TEXT), range = new Range();
  for (let text = texts.nextNode(); text && marks.length < 1000; text = texts.nextNode()) {
    const holder = text.parentElement;
    if (!holder || !text.nodeValue?.trim() || dom(holder).closest('nav,aside')) continue;
    range.selectNode(text);
    const box = range.getBoundingClientRect();
    if (box.width && box.bottom > 0 && box.top < innerHeight) marks.push({ box, weight: row && dom(row).contains(holder) ? 30 : 1 });
  }
  // Each is read for each of a thousand views, and a DOMRect's fields are calls into the browser.
  const weighed = marks.map(({ box, weight }) => ({ box: box.toJSON(), weight }));
  const control = new DOMRect(own.x, own.y, Math.min(own.width, width / 2), Math.min(own.height, height / 2)).toJSON();
  const lastLeft = Math.max(innerWidth - width, 0) + 16, lastTop = Math.max(innerHeight - height, 0) + 16;
  const views = [];
  for (let left = -8; left <= lastLeft; left += 16) {
    for (let top = -8; top <= lastTop; top += 16) {
      /** @param {DOMRect} box */
      const holds = (box) => box.left >= left + margin && box.right <= left + width - margin && box.top >= top + margin && box.bottom <= top + height - margin;
      const score = weighed.reduce((sum, { box, weight }) => sum + (holds(box) ? weight : 0), 0);
      views.push({ x: left - control.x, y: top - control.y, score, hasControl: holds(control) });
    }
  }
  views.sort((a, b) => b.score - a.score);
  const near = views.find((view) => view.hasControl);
  return near && (near.score >= 6 || 3 * near.score >= views[0].score) ? near : views[0];
}
