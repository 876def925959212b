// Changes to fields that no key press makes.

const PICKED_TYPES = words('date time datetime-local month week color range');

/** @type {Element | undefined} The field that took the focus for the last typing. */
let typedInto;

/**
 * Focuses a field, or the one that it passes the focus to. It selects the content or puts the caret after it,
 * unless that is left to the keyboard, and says which.
 * @param {Element} named
 * @param {boolean} append
 */
function focusField(named, append) {
  if (named instanceof HTMLElement) dom(named).focus();
  const field = focusedElement();
  if (field !== named && !takesKeysFor(named, field, !ids.has(field))) {
    if (isEditable(field)) throw new Problem(`passed the focus to ${describe(field)}. Take a snapshot and type into that`, 'lasting');
    throw new Problem(`does not keep the focus, which went to ${describe(field)}`);
  }
  if (!isEditable(field)) throw new Problem('shows no field to type into. Click it, and take a snapshot');
  typedInto = field;
  if (isStandIn(field)) return { field, kind: 'standIn' };
  if (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) {
    field.select();
    if (append) getSelection()?.modify('move', 'forward', 'documentboundary');
    return { field, kind: field instanceof HTMLInputElement || !field.value ? 'selected' : 'editor' };
  }
  getSelection()?.selectAllChildren(field);
  // In an editor made of blocks, Control+a takes all of them once one is wholly selected, or is empty.
  const isEmpty = !heldText(field).trim();
  if (append || !isEmpty) getSelection()?.collapseToEnd();
  return { field, kind: isEmpty ? 'selected' : 'editor' };
}

/** @param {Element} field */
function heldText(field) {
  return field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement ? field.value : /** @type {HTMLElement} */ (dom(field)).innerText;
}

/**
 * Reads the field that was last typed into, unless it is a secret's or has passed the focus on, as the boxes of a code do.
 * @param {boolean} copied whether all of it is selected, so that an editor gives its text to a copy. The clipboard has no part in that.
 */
function readBack(copied) {
  const field = typedInto;
  if (field !== focusedElement() || isSecret(field)) return undefined;
  const clipboardData = new DataTransfer();
  if (copied) field.dispatchEvent(new ClipboardEvent('copy', { clipboardData, bubbles: true, cancelable: true, composed: true }));
  const isEditor = isStandIn(field) || !field.matches('input,textarea');
  return { text: cut(clipboardData.getData('text/plain') || heldText(field), 1_000_000), isEditor };
}

/**
 * Refuses more files than a file field takes.
 * @param {string} node
 * @param {number} count
 */
function checkFiles(node, count) {
  if (count > 1 && !locate({ node }).matches('[multiple]')) throw new Problem('takes one file', 'lasting');
}

/**
 * @param {string} wanted
 * @param {string[]} labels
 */
function noOption(wanted, labels) {
  const listed = labels.slice(0, 20).map((label) => JSON.stringify(cut(tidy(label), 60))).join(', ') || 'none';
  return new Problem(`has no option ${JSON.stringify(wanted)}. It has ${listed}${labels.length > 20 ? ' and more' : ''}`);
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
    if (!option) throw noOption(text, options.map(({ label }) => label));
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
