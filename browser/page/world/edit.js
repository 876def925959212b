// Changes to fields that no key press makes.

const PICKED_TYPES = words('date time datetime-local month week color range');

/**
 * Focuses a field and selects its content, or puts the caret after it.
 * @param {Element} field
 * @param {boolean} append
 */
function focusField(field, append) {
  if (!(field instanceof HTMLElement)) return;
  field.focus();
  if (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) {
    field.select();
    if (append) getSelection()?.modify('move', 'forward', 'documentboundary');
  } else if (field.isContentEditable) {
    getSelection()?.selectAllChildren(field);
    if (append) getSelection()?.collapseToEnd();
  }
  const focused = focusedElement();
  if (focused === field) return;
  if (isEditable(focused)) throw new Problem(`passed the focus to ${describe(focused)}. Take a snapshot and type into that`, 'lasting');
  throw new Problem(`does not keep the focus, which went to ${describe(focused)}`);
}

/** @param {Element} field */
function announce(field) {
  field.dispatchEvent(new Event('input', { bubbles: true, composed: true }));
  field.dispatchEvent(new Event('change', { bubbles: true }));
}

/**
 * Refuses text that a field would drop or alter in silence.
 * @param {string} node
 * @param {string} text
 */
function checkText(node, text) {
  const field = locate({ node });
  if (!(field instanceof HTMLInputElement) || !text || !(PICKED_TYPES.has(field.type) || field.type === 'number')) return;
  const trial = document.createElement('input');
  for (const name of ['type', 'min', 'max', 'step']) trial.setAttribute(name, field.getAttribute(name) ?? '');
  trial.value = text;
  if (field.type === 'range' ? trial.valueAsNumber === Number(text) : trial.value && (field.type !== 'color' || trial.value === text.toLowerCase())) return;
  const example = {
    date: '2030-12-31', time: '23:59', 'datetime-local': '2030-12-31T23:59', month: '2030-12', week: '2030-W52', color: '#00ff00', number: '1234.5',
  }[field.type] ?? trial.value;
  throw new Problem(`is a ${field.type} field, and takes a value such as ${example}`, 'lasting');
}

/**
 * @param {string} node a date, time, colour or range field
 * @param {string} value
 */
function setValue(node, value) {
  const field = /** @type {HTMLInputElement} */ (locate({ node }));
  field.value = value;
  announce(field);
}

/**
 * Finds options by label, else by value.
 * @param {string} node
 * @param {string[]} wanted
 * @param {boolean} labelsOnly
 */
function findOptions(node, wanted, labelsOnly) {
  const list = /** @type {HTMLSelectElement} */ (locate({ node }));
  if (wanted.length > 1 && !list.multiple) throw new Problem('takes one value', 'lasting');
  const options = [...list.options];
  return wanted.map((text) => {
    const option = options.find(({ label }) => tidy(label) === tidy(text)) ?? options.find(({ value }) => value === text && !labelsOnly);
    const labels = options.slice(0, 20).map(({ label }) => JSON.stringify(cut(tidy(label), 60)));
    if (!option) throw new Problem(`has no option ${JSON.stringify(text)}. It has ${labels.join(', ')}${options.length > 20 ? ' and more' : ''}`);
    if (option.matches(':disabled')) throw new Problem(`has the option ${JSON.stringify(text)} disabled`);
    return { index: option.index, value: option.value, label: tidy(option.label) };
  });
}

/**
 * @param {string} node
 * @param {ReturnType<typeof findOptions>} chosen
 */
function choose(node, chosen) {
  const list = /** @type {HTMLSelectElement} */ (locate({ node }));
  if (chosen.some(({ index, value, label }) => list.options[index]?.value !== value || tidy(list.options[index].label) !== label)) {
    throw new Problem('has other options than when it was checked. Look at the page and call again', 'lasting');
  }
  list.selectedIndex = -1;
  for (const { index } of chosen) list.options[index].selected = true;
  announce(list);
}
