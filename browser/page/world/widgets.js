// Controls that scripts draw: comboboxes, whose field may be out of sight, and editors, which take keys through a stand-in.

const COMBOBOXES = '[role=combobox],[aria-haspopup=listbox]';

/** @type {WeakMap<Element, Set<Element>>} By combobox, the options of other lists that were on show while it was closed. */
const otherOptions = new WeakMap();

/** @param {Element} el */
function isCombobox(el) {
  return dom(el).matches(COMBOBOXES) && !dom(el).matches('select,[role=listbox]') && !(submits(el) && formOf(el)) && !hrefOf(el);
}

/**
 * Reports whether a field is there only to take the keys for something that a script draws.
 * @param {Element} field
 */
function isOutOfSight(field) {
  const box = boxOf(field);
  if (box.width < 5 || box.height < 5 || box.right + scrollX <= 0 || getComputedStyle(field).opacity === '0') return true;
  const holder = parentOf(field);
  return holder !== null && boxOf(holder).height < 2 && getComputedStyle(holder).overflowY !== 'visible';
}

/** @param {Element} field */
function isStandIn(field) {
  return !!Reflect.get(dom(field), 'editContext') || (field instanceof HTMLTextAreaElement && isOutOfSight(field));
}

/**
 * Finds where a person clicks a field that is out of sight: on what is drawn around it, beside any other control.
 * @param {Element} field
 * @returns {(Point & { hit: Element }) | undefined}
 */
function reachAround(field) {
  if (!isEditable(field) || !dom(field).checkVisibility() || !(isStandIn(field) || (isCombobox(field) && isOutOfSight(field)))) return undefined;
  const face = lineage(field).slice(1, 5).find((el) => boxOf(el).width >= 20 && boxOf(el).height >= 12 && !dom(el).matches('form,body'));
  if (!face) return undefined;
  dom(face).scrollIntoView({ block: 'nearest', inline: 'nearest', behavior: 'instant' });
  for (const { x, y } of spotsOf(face)) {
    const hit = elementAt(x, y), line = lineage(hit);
    const inner = line.slice(0, Math.max(line.indexOf(face), 0));
    if (hit && line.includes(face) && inner.every((el) => el === field || !(dom(el).matches(ACTORS) || CONTROL_ROLES.has(roleOf(el))))) return { x, y, hit };
  }
  return undefined;
}

/**
 * Finds the stand-in of the editor whose text el is a part of.
 * @param {Element} el
 */
function standInAround(el) {
  const editor = lineage(el).slice(0, 8).find((other) => /editor|codemirror/i.test(dom(other).getAttribute('class') ?? '') && fieldsIn(other).some(isStandIn));
  const found = editor ? fieldsIn(editor).filter((field) => isStandIn(field) && !field.matches('[readonly]')) : [];
  return found.length === 1 ? found[0] : undefined;
}

/** @param {Element} el */
function fieldsIn(el) {
  return [...(shadowOf(el) ?? dom(el)).querySelectorAll('input,textarea,select,[contenteditable],[role=textbox],[role=combobox],[aria-haspopup=listbox]')];
}

/**
 * @param {Element} el
 * @returns {Element[]}
 */
function controlledBy(el) {
  const root = /** @type {Document | ShadowRoot} */ (dom(el).getRootNode());
  return `${dom(el).getAttribute('aria-controls') ?? ''} ${dom(el).getAttribute('aria-owns') ?? ''}`.split(' ').flatMap((id) => root.getElementById(id) ?? []);
}

/**
 * Reports whether the field that has taken the focus is the named one's own, as a combobox's search box is.
 * @param {Element} named
 * @param {Element} focused
 * @param {boolean} isNew whether the agent has never been shown it
 */
function takesKeysFor(named, focused, isNew) {
  if (!isEditable(focused) || isSecret(named) || isSecret(focused)) return false;
  const line = lineage(focused), [a, b] = [boxOf(named), boxOf(focused)];
  const combobox = lineage(named).slice(0, 4).find(isCombobox);
  const lists = combobox ? controlledBy(combobox) : [];
  return line.includes(combobox ?? named) || (a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom) ||
    (combobox !== undefined && (isNew || [...line, ...controlledBy(focused)].some((el) => lists.includes(el))));
}

function shownOptions() {
  return allRoots().flatMap((root) => [...root.querySelectorAll('[role=option]')]).filter(isVisible);
}

/**
 * Readies a combobox for a choice. It gives the hidden <select> that it stands for, or else the hidden field that gets its choice.
 * @param {string} node
 */
function planPick(node) {
  const combobox = locate({ node });
  otherOptions.set(combobox, new Set(dom(combobox).ariaExpanded === 'true' ? [] : shownOptions()));
  const list = lineage(combobox).slice(0, 5).map((el) => dom(el).previousElementSibling)
    .find((el) => el instanceof HTMLSelectElement && (!isVisible(el) || isOutOfSight(el)));
  const isOwn = (/** @type {Element} */ el) => !dom(el).matches('form,body') && fieldsIn(el).every((field) => field === combobox || field.matches('[type=hidden i]'));
  const hidden = lineage(combobox).slice(1, 6).filter(isOwn).map((el) => fieldsIn(el).filter((field) => field !== combobox)).find((fields) => fields.length);
  return { list: list ? nodeOf(list) : '', holder: hidden?.length === 1 ? nodeOf(hidden[0]) : '', takesText: isEditable(combobox) && !dom(combobox).matches('[readonly],[inputmode=none],[aria-readonly=true]') };
}

/**
 * Finds the option with a label among those that a combobox shows. It gives "" while that shows none.
 * @param {string} node
 * @param {string} label
 */
function shownOption(node, label) {
  const combobox = locate({ node }), lists = controlledBy(combobox);
  const all = shownOptions(), own = all.filter((option) => lineage(option).some((el) => lists.includes(el)));
  const options = own.length ? own : all.filter((option) => !otherOptions.get(combobox)?.has(option));
  if (!options.length && dom(combobox).ariaExpanded !== 'true') return '';
  const exact = options.filter((option) => nameOf(option) === tidy(label));
  const found = exact.length ? exact : options.filter((option) => nameOf(option).toLowerCase() === tidy(label).toLowerCase());
  if (found.length > 1) throw new Problem(`shows ${found.length} options ${JSON.stringify(label)}. Take a snapshot and click one`, 'lasting');
  if (!found.length) throw noOption(label, options.map((option) => nameOf(option)));
  return nodeOf(found[0]);
}

/**
 * Leaves a field, and reports whether it has kept its text, which one that takes only its options does not.
 * @param {string} node
 */
async function keepsText(node) {
  const field = /** @type {HTMLElement} */ (locate({ node }));
  field.blur();
  await idle();
  return heldText(field) !== '';
}

/**
 * Gives an editor text as a paste does, which it takes as it is. Typed, brackets would be closed and lines indented.
 * It reports whether the editor took it. The clipboard has no part in it.
 * @param {string} text
 */
function paste(text) {
  const clipboardData = new DataTransfer();
  clipboardData.setData('text/plain', text);
  return typedInto === focusedElement() && !typedInto.dispatchEvent(new ClipboardEvent('paste', { clipboardData, bubbles: true, cancelable: true, composed: true }));
}
