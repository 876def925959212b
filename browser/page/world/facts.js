// What the gate is told about an element. The shapes are those of package control.

/**
 * A value that a field will have by the time its form is sent.
 * @typedef {object} Edit
 * @property {string} node
 * @property {string[]} values text, the values of options, the names of files, or "true" or "false"
 * @property {boolean} [append]
 */

const ACTORS = 'a[href],a[*|href],area[href],button,input,select,textarea,summary,label,[onclick]:not(html,body),[contenteditable]:not([contenteditable=false])';
const KEPT_ATTRIBUTE = /^(id|class|name|title|placeholder|autocomplete|inputmode|download|target|rel|onclick|enctype|formaction|formmethod|aria-.*|data-.*|hx-.*)$/;

/**
 * Finds the element that acts on a click that lands on hit.
 * @param {Element} hit
 * @returns {Element}
 */
function actorOf(hit) {
  const line = lineage(hit);
  const actor = line.find((el) => dom(el).matches(ACTORS) || CONTROL_ROLES.has(roleOf(el)));
  if (actor instanceof HTMLLabelElement && actor.control) return actor.control;
  if (actor && CONTROL_ROLES.has(roleOf(actor))) return actor;
  // Listeners cannot be seen from here, but the cursor that goes with one can.
  const plain = line.findIndex((el) => getComputedStyle(el).cursor !== 'pointer');
  return line.find((el, i) => el === actor || i === plain - 1) ?? hit;
}

/**
 * Finds the link or field that the browser itself works when el is clicked, whatever else el does.
 * @param {Element} el
 */
function nativeOf(el) {
  return lineage(el).find((other) => dom(other).matches('a[*|href],area[href],button,input,select,textarea')) ?? el;
}

/**
 * Finds the button that Enter in one of the form's fields presses.
 * @param {HTMLFormElement} form
 */
function defaultButton(form) {
  const root = /** @type {Document | ShadowRoot} */ (dom(form).getRootNode());
  return [...root.querySelectorAll('button:default,input:default')].find((el) => submits(el) && formOf(el) === form);
}

/** @param {Element} el */
function attributesOf(el) {
  const kept = dom(el).getAttributeNames().filter((name) => KEPT_ATTRIBUTE.test(name)).slice(0, 50);
  return Object.fromEntries(kept.map((name) => [name, cut(dom(el).getAttribute(name) ?? '', 200)]));
}

/**
 * Lists what a field adds to its form's data. FormData would tell, but it fires an event in the page.
 * @param {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement | HTMLButtonElement} field
 * @param {Map<Element | undefined, Edit>} edits
 * @returns {string[]}
 */
function valuesOf(field, edits) {
  const edit = edits.get(field);
  if (field instanceof HTMLSelectElement) {
    return edit?.values ?? [...field.selectedOptions].filter((option) => !option.disabled).map((option) => option.value);
  }
  if (field instanceof HTMLInputElement && (field.type === 'checkbox' || field.type === 'radio')) {
    const displaced = field.type === 'radio' && [...edits].some(([other, { values }]) =>
      other instanceof HTMLInputElement && other.name === field.name && other.form === field.form && values[0] === 'true');
    return (edit ? edit.values[0] === 'true' : field.checked && !displaced) ? [field.value] : [];
  }
  if (field instanceof HTMLInputElement && field.files) return edit?.values ?? (field.files.length ? [...field.files].map((file) => file.name) : ['']);
  return [shown(field, edit ? (edit.append ? field.value : '') + edit.values[0] : field.value)];
}

/**
 * Lists a form's rich-text editors, in the page or in frames of its own, which a script copies into a field as the form leaves.
 * @param {HTMLFormElement} form
 * @param {Map<Element | undefined, Edit>} edits
 */
function editorsOf(form, edits) {
  return [...dom(form).querySelectorAll('[contenteditable],iframe')].flatMap((el) => {
    const host = /** @type {HTMLElement | undefined} */ (el instanceof HTMLIFrameElement ? el.contentDocument?.body : el);
    if (!host?.isContentEditable || dom(dom(el).parentElement ?? form).isContentEditable || !isVisible(el)) return [];
    const edit = edits.get(el);
    const value = edit ? (edit.append ? dom(host).innerText : '') + edit.values[0] : dom(host).innerText;
    return [{ name: '', value, type: 'textarea', label: cut(nameOf(el), 200) || 'Text', node: nodeOf(el), shown: { key: nodeOf(el), touched: true } }];
  });
}

/**
 * @param {HTMLFormElement} form
 * @param {Element} el the button or field that would send it
 * @param {Edit[]} edits
 */
function formFacts(form, el, edits) {
  const button = defaultButton(form);
  const submitter = submits(el) ? el : button;
  const edited = new Map(edits.map((edit) => [elementOf(edit.node), edit]));
  const fields = [];
  for (const field of dom(form).elements) {
    if (!(field instanceof HTMLInputElement || field instanceof HTMLSelectElement || field instanceof HTMLTextAreaElement || field instanceof HTMLButtonElement)) continue;
    if (!field.name || (field !== submitter && (/^(submit|button|reset)$/.test(field.type) || field.matches(':disabled')))) continue;
    const type = isSecret(field) ? 'password' : field instanceof HTMLSelectElement ? 'select' : field.type;
    const values = valuesOf(field, edited), inWords = values.length && field.matches(FIELDS) ? shownOf(field, isEditable(field) ? 0 : 10000) : undefined;
    for (const value of values) {
      fields.push({ name: field.name, value, type, label: type === 'hidden' ? '' : cut(nameOf(field), 200), node: nodeOf(field), shown: inWords });
    }
  }
  return {
    ...destinationOf(form, submitter), fields, editors: editorsOf(form, edited), attrs: attributesOf(form),
    charset: dom(form).acceptCharset.split(/[\s,]+/)[0] || dom(document).characterSet,
    role: dom(form).closest('search,[role=search]') ? 'search' : dom(form).getAttribute('role') ?? '',
    button: button ? cut(nameOf(button), 300) : '',
  };
}

/**
 * Finds what stands in an element's place in the first other rows of its table or list. Rows that hold nothing else are a menu.
 * @param {Element} el
 */
function twinsOf(el) {
  const row = dom(el).closest('tr,li,[role=row]');
  const list = row && dom(row).parentElement;
  if (!list || tidy(dom(row).textContent ?? '') === tidy(dom(el).textContent ?? '')) return [];
  /** @type {number[]} */
  const path = [];
  for (let at = el, parent; at !== row && (parent = dom(at).parentElement); at = parent) path.unshift([...dom(parent).children].indexOf(at));
  const shape = (/** @type {Element} */ other) => dom(other).localName + hrefOf(nativeOf(other)).replace(/\d+/g, '0');
  const twins = [];
  for (let other = dom(list).firstElementChild, n = 0; other && n < 8; other = dom(other).nextElementSibling, n++) {
    const twin = path.reduce((at, i) => at && dom(at).children[i], /** @type {Element | undefined} */ (other));
    if (other !== row && twin && shape(twin) === shape(el)) twins.push(twin);
  }
  return twins;
}

/**
 * Tells whether another row has the same control for its own record, unlike two links to one customer.
 * @param {Element} el
 * @param {Element} twin
 */
function repeats(el, twin) {
  const [own, other] = [el, twin].map((each) => hrefOf(nativeOf(each)));
  const text = textOf(el);
  return text === textOf(twin) && !/\d/.test(text) && (own !== other || !/^http.*[^#]$/.test(own));
}

/**
 * Tells whether a control shows no letter or digit. Text that is kept for screen readers, or that a font draws as a picture, is not shown.
 * @param {Element} el
 */
function isIcon(el) {
  if (dom(el).matches('input:not([type=image]),select,textarea') || dom(el).getElementsByTagName('*')[20]) return false;
  const texts = dom(document).createTreeWalker(el, NodeFilter.SHOW_TEXT);
  for (let text = texts.nextNode(); text; text = texts.nextNode()) {
    const holder = text.parentElement;
    if (!holder || !/[\p{L}\p{N}]/u.test(text.nodeValue ?? '') || dom(holder).closest('svg,[class*=material-icons],[class*=material-symbols]')) continue;
    if (dom(holder).getBoundingClientRect().width > 1 || getComputedStyle(holder).display === 'contents') return false;
  }
  return true;
}

/**
 * @param {Element} el
 * @param {Element} hit the part of el that the input reaches
 * @param {Edit[]} edits
 */
function factsOf(el, hit, edits) {
  const role = roleOf(el);
  const ancestors = lineage(el).slice(1);
  const native = nativeOf(el);
  const form = formOf(native);
  const whole = dom(el).matches('html,body');
  const editable = isEditable(el);
  const content = whole || editable || dom(el).matches('select') ? '' : textOf(el);
  const name = nameOf(el, role) || content;
  // Where the listener may be on something around el or inside it, that thing's words count too.
  const other = native !== el ? native : CONTROL_ROLES.has(role) ? el : hit;
  const text = (content !== name && content) || (other !== el && nameOf(other)) || name;
  const twins = whole || editable ? [] : twinsOf(el);
  const dialog = ancestors.find((other) => dom(other).matches(DIALOGS));
  return {
    node: nodeOf(el), page: location.href,
    lang: [el, ...ancestors].find((other) => dom(other).hasAttribute('lang'))?.getAttribute('lang') ?? '',
    tag: dom(el).localName, role, name: cut(name, 300), text: text === name ? '' : cut(text, 300),
    type: isSecret(el) ? 'password' : el instanceof HTMLInputElement || el instanceof HTMLButtonElement ? el.type : '',
    attrs: attributesOf(el),
    within: ancestors.map((other) => (other === dialog ? 'dialog' : roleOf(other))).filter(Boolean),
    around: ancestors.slice(0, 6).filter((other) => !dom(other).matches('html,body')).map((other) => cut(`${dom(other).getAttribute('id') ?? ''} ${dom(other).getAttribute('class') ?? ''}`, 100)),
    column: twins.map((twin) => cut(textOf(twin), 100)),
    icon: !whole && !editable && isIcon(el), repeated: twins.some((twin) => repeats(el, twin)),
    prompt: dialog ? cut(textOf(dialog), 500) : '',
    row: whole ? '' : recordAround(el), shown: editable || dom(el).matches(FIELDS) ? shownOf(el, 300) : undefined,
    editable, href: hrefOf(native) || cut(embeddedFile(el), 2000), submits: form !== null && submits(native),
    form: form ? formFacts(form, native, edits) : undefined,
  };
}

/**
 * Sums up what a judgement of el rests on and no input before it should alter.
 * @param {Element} el
 */
function signatureOf(el) {
  const native = nativeOf(el);
  const form = formOf(native);
  const button = form ? (submits(native) ? native : defaultButton(form)) : undefined;
  const named = !isEditable(el) && !dom(el).matches('select');
  return JSON.stringify([nodeOf(el), named && cut(nameOf(el), 300), hrefOf(native) || embeddedFile(el), form && destinationOf(form, button)]);
}
