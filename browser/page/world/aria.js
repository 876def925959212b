// Roles, names and states, after the ARIA and accessible-name specifications.

const TAG_ROLES = new Map(Object.entries({
  article: 'article', aside: 'complementary', blockquote: 'blockquote', button: 'button', caption: 'caption',
  details: 'group', dialog: 'dialog', fieldset: 'group', figure: 'figure', form: 'form', h1: 'heading', h2: 'heading',
  h3: 'heading', h4: 'heading', h5: 'heading', h6: 'heading', li: 'listitem', main: 'main', menu: 'list', meter: 'meter',
  nav: 'navigation', ol: 'list', optgroup: 'group', option: 'option', output: 'status', p: 'paragraph',
  progress: 'progressbar', search: 'search', summary: 'button', table: 'table', td: 'cell', textarea: 'textbox',
  tr: 'row', ul: 'list', iframe: 'iframe', frame: 'iframe', object: 'iframe', embed: 'iframe', img: 'img', canvas: 'canvas',
  video: 'video', audio: 'audio',
}));
const INPUT_ROLES = new Map(Object.entries({
  button: 'button', submit: 'button', reset: 'button', image: 'button', file: 'button', checkbox: 'checkbox',
  radio: 'radio', range: 'slider', number: 'spinbutton', search: 'searchbox', hidden: '',
}));
/** Roles that take their name from their content. */
const LABELLED_BY_CONTENT = words('button link heading checkbox radio switch tab option menuitem menuitemcheckbox menuitemradio treeitem tooltip');
const CONTROL_ROLES = words('button link checkbox radio switch tab option menuitem menuitemcheckbox menuitemradio treeitem textbox searchbox combobox listbox slider spinbutton');
const UNREAD_TAGS = words('script style noscript template head title desc datalist');
const TEXTLESS_TAGS = words('textarea select iframe');
const NOT_TYPED_INTO = words('button submit reset image file checkbox radio hidden');

/**
 * @param {Element} el
 * @param {string} tag
 * @param {boolean} attributed whether el has attributes, which most have not
 * @returns {string}
 */
function roleOf(el, tag = dom(el).localName, attributed = true) {
  const given = attributed && dom(el).getAttribute('role')?.trim().split(/\s/)[0].toLowerCase();
  if (given && /^[a-z-]{1,30}$/.test(given) && given !== 'presentation' && given !== 'none') return given;
  const role = nativeRole(el, tag, attributed);
  return given && !CONTROL_ROLES.has(role) && role !== 'iframe' ? '' : role;
}

/**
 * @param {Element} el
 * @param {string} tag
 * @param {boolean} attributed
 */
function nativeRole(el, tag, attributed) {
  switch (tag) {
    case 'a': case 'area': return dom(el).hasAttribute('href') || dom(el).hasAttribute('xlink:href') ? 'link' : '';
    case 'input': return el instanceof HTMLInputElement ? INPUT_ROLES.get(el.type) ?? (el.list ? 'combobox' : 'textbox') : '';
    case 'select': return el instanceof HTMLSelectElement && (el.multiple || el.size > 1) ? 'listbox' : 'combobox';
    case 'th': return dom(el).getAttribute('scope') === 'row' ? 'rowheader' : 'columnheader';
    case 'header': return dom(el).closest('article,aside,main,nav,section') ? '' : 'banner';
    case 'footer': return dom(el).closest('article,aside,main,nav,section') ? '' : 'contentinfo';
    case 'section': return attributed && givenName(el) ? 'region' : '';
    case 'svg': return givenName(el) ? 'img' : '';
  }
  if (attributed && dom(el).hasAttribute('contenteditable') && isEditable(el)) return 'textbox';
  return TAG_ROLES.get(tag) ?? '';
}

/** @param {Element} el */
function isEditable(el) {
  if (el instanceof HTMLInputElement) return !NOT_TYPED_INTO.has(el.type);
  return el instanceof HTMLTextAreaElement || (el instanceof HTMLElement && (dom(el).isContentEditable || !!Reflect.get(dom(el), 'editContext')));
}

/** @param {Element} el */
function isDisabled(el) {
  return dom(el).matches(':disabled') || dom(el).closest('[aria-disabled=true]') !== null;
}

/** @param {Element} el */
function isChecked(el) {
  return el instanceof HTMLInputElement ? el.checked : dom(el).getAttribute('aria-checked') === 'true';
}

/**
 * Gives the name that el has from anything but its content or its title.
 * @param {Element} el
 * @returns {string}
 */
function givenName(el) {
  const root = /** @type {Document | ShadowRoot} */ (dom(el).getRootNode());
  const labels = dom(el).getAttribute('aria-labelledby')?.split(/\s+/).flatMap((id) => root.getElementById?.(id) ?? []);
  return tidy(labels?.map((label) => label.getAttribute('aria-label') ?? textOf(label)).join(' ') ?? '') ||
    tidy(dom(el).getAttribute('aria-label') ?? '') || tidy(nativeName(el));
}

/** @param {Element} el */
function nativeName(el) {
  if (el instanceof HTMLInputElement) {
    if (el.type === 'submit' || el.type === 'reset') return dom(el).getAttribute('value') ?? (el.type === 'submit' ? 'Submit' : 'Reset');
    if (el.type === 'button') return el.value;
    if (el.type === 'image') return el.alt;
    if (el.type === 'file' && !labelsOf(el).length && !el.title) return 'Choose File';
  }
  switch (dom(el).localName) {
    case 'input': case 'select': case 'textarea': case 'meter': case 'progress': case 'output':
      return labelsOf(el).map((label) => textOf(label)).join(' ');
    case 'img': case 'area': return dom(el).getAttribute('alt') ?? '';
    case 'optgroup': return dom(el).getAttribute('label') ?? '';
    case 'fieldset': return [...dom(el).querySelectorAll(':scope > legend')].map((legend) => textOf(legend)).join(' ');
  }
  return el instanceof SVGElement ? dom(el).querySelector(':scope > title')?.textContent ?? '' : '';
}

/** @type {Map<Node, Map<Element | null, HTMLLabelElement[]>>} Labels by root and control, for the current task. */
const labelIndex = new Map();

/**
 * Stands in for el.labels, which searches the whole document for each field.
 * @param {Element} el
 */
function labelsOf(el) {
  const root = /** @type {Document | ShadowRoot} */ (dom(el).getRootNode());
  let index = labelIndex.get(root);
  if (!index) labelIndex.set(root, index = Map.groupBy(root.querySelectorAll('label'), (label) => label.control));
  return index.get(el) ?? [];
}

/**
 * Gives the accessible name, and failing that whatever a person would take for one.
 * @param {Element} el
 */
function nameOf(el, role = roleOf(el)) {
  const fromContent = LABELLED_BY_CONTENT.has(role) || (!role && !dom(el).matches('html,body'));
  return givenName(el) || (fromContent && textOf(el, true)) || hintOf(el) || (fromContent && (textOf(el) || drawnText(el))) || '';
}

/** @param {Element} el */
function hintOf(el) {
  return tidy(dom(el).getAttribute('title') || dom(el).getAttribute('placeholder') || '');
}

/**
 * Gives the words that a style sheet puts in el. Icon fonts are left out.
 * @param {Element} el
 */
function drawnText(el) {
  const content = ['::before', '::after'].map((part) => /^"(.*)"$/.exec(getComputedStyle(el, part).content)?.[1] ?? '');
  return tidy(content.join(' ').replace(/\p{Co}/gu, ''));
}

/**
 * Gives the text that is on show in el, across shadow roots and without the values of fields.
 * @param {Element} el
 * @param {boolean} spoken as a screen reader has it: with the names of icons, without decoration
 */
function textOf(el, spoken = false) {
  let text = '';
  /**
   * @param {Element} parent
   * @param {string} tag
   * @param {boolean} visible
   */
  const gather = (parent, tag, visible) => {
    const onlyText = visitChildren(parent, tag, (node) => {
      const type = dom(node).nodeType;
      if (type === 3 && visible) text += /** @type {Text} */ (node).data;
      if (type === 1) add(/** @type {Element} */ (node));
    });
    if (onlyText && visible) text += onlyText;
  };
  /** @param {Element} child */
  const add = (child) => {
    const tag = dom(child).localName;
    if (UNREAD_TAGS.has(tag) || TEXTLESS_TAGS.has(tag)) return;
    const style = getComputedStyle(child), { display } = style;
    if (display === 'none' || (spoken && dom(child).ariaHidden === 'true')) return;
    const gap = isInline(display) && tag !== 'br' ? '' : ' ';
    const name = tag === 'input' && child.matches('[type=submit],[type=button]') ? nativeName(child) : spoken && spokenName(child);
    text += name ? ` ${name} ` : gap;
    if (!name) gather(child, tag, style.visibility === 'visible');
    text += gap;
  };
  gather(el, dom(el).localName, true);
  return tidy(text);
}

/** @param {Element} el */
function spokenName(el) {
  return dom(el).getAttribute('aria-label') || (dom(el).matches('img,svg') && nativeName(el)) || (!dom(el).textContent && dom(el).getAttribute('title'));
}

/** @param {string} display */
function isInline(display) {
  return display === 'inline' || display === 'contents';
}

/**
 * Writes the states that a snapshot shows after a name.
 * @param {Element} el
 * @param {string} role
 */
function statesOf(el, role) {
  let states = role === 'heading' ? ` [level=${parseInt(dom(el).ariaLevel ?? dom(el).localName[1], 10) || 2}]` : '';
  if (dom(el).ariaChecked === 'mixed' || dom(el).matches('[type=checkbox]:indeterminate')) states += ' [checked=mixed]';
  else if (isChecked(el)) states += ' [checked]';
  if (dom(el).ariaExpanded === 'true' || dom(el).matches('details[open] > summary')) states += ' [expanded]';
  if (dom(el).ariaPressed === 'true') states += ' [pressed]';
  if (dom(el).ariaSelected === 'true') states += ' [selected]';
  if (dom(el).ariaCurrent && dom(el).ariaCurrent !== 'false') states += ' [current]';
  if (dom(el).ariaSort === 'ascending' || dom(el).ariaSort === 'descending') states += ` [${dom(el).ariaSort}]`;
  // The browser's complaint is drawn outside the page, and can quote the value.
  if (dom(el).matches(':user-invalid') && !isSecret(el)) states += ` [invalid=${JSON.stringify(Reflect.get(el, 'validationMessage'))}]`;
  else if (dom(el).ariaInvalid === 'true' || dom(el).matches(':user-invalid')) states += ' [invalid]';
  if (dom(el).matches('input[readonly],textarea[readonly]')) states += ' [readonly]';
  if (dom(el).matches(':disabled,[aria-disabled=true]')) states += ' [disabled]';
  return states;
}
