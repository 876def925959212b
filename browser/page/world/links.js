// Where a page's links and buttons lead, so that the gate knows an address by the control behind it.
// A script's tabs run this file with builtin.js alone, so it uses nothing else.

/**
 * @typedef {object} Link
 * @property {string} href
 * @property {string} name
 * @property {boolean} [form]
 */

const ONLY_NAVIGATES = /^\s*(?:if\s*\(confirm\(.*\)\)\s*)?(?:window\.|document\.)?location(?:\.href)?\s*=\s*(['"])([^'"]+)\1[\s;]*(?:return false[\s;]*)?$/;
/** A script sends such a link by another method, often to the very address that shows the record. */
const SENT_BY_SCRIPT = '[data-method]:not([data-method=get i]),[data-turbo-method]:not([data-turbo-method=get i]),[hx-post],[hx-put],[hx-patch],[hx-delete]';
/** Links of a page that are listed wherever they lead, as examples of its kinds of address. */
const FIRST_LINKS = 100;

/** @param {Element} el */
function formOf(el) {
  return /** @type {HTMLInputElement} */ (dom(el)).form ?? null;
}

/** @param {Element} el */
function submits(el) {
  const { localName, type } = /** @type {HTMLInputElement} */ (dom(el));
  return (localName === 'button' || localName === 'input') && (type === 'submit' || type === 'image');
}

/** @param {Element} el */
function hrefOf(el) {
  const { localName, href } = /** @type {HTMLAnchorElement | SVGAElement} */ (dom(el));
  if (localName !== 'a' && localName !== 'area') return '';
  return typeof href === 'string' ? href : URL.parse(href?.baseVal, el.baseURI)?.href ?? '';
}

/**
 * @param {HTMLFormElement} form
 * @param {Element | undefined} submitter
 */
function destinationOf(form, submitter) {
  const button = /** @type {HTMLButtonElement | undefined} */ (submitter);
  return {
    action: button?.hasAttribute('formaction') ? button.formAction : builtIn(form).action,
    method: (button?.formMethod || builtIn(form).method).toUpperCase(),
  };
}

/**
 * Says where a link, an option of a jump menu, the button of a GET form or a control that only navigates leads.
 * @param {Element} el
 * @returns {Omit<Link, 'name'> | undefined}
 */
function destinationByGet(el) {
  if (dom(el).matches(SENT_BY_SCRIPT)) return undefined;
  const option = dom(el).localName === 'option' && /** @type {HTMLOptionElement} */ (el).value;
  const written = option ? /^(\/|\?|https?:).*/.exec(option)?.[0] : ONLY_NAVIGATES.exec(dom(el).getAttribute('onclick')?.slice(0, 2000) ?? '')?.[2];
  const form = submits(el) && formOf(el);
  if (written || !form) {
    const href = written ? URL.parse(written, dom(el).baseURI)?.href : hrefOf(el);
    return href ? { href } : undefined;
  }
  const { action, method } = destinationOf(form, el);
  const address = URL.parse(action);
  const key = el.matches('[type=image i]') ? '' : el.getAttribute('name');
  if (method !== 'GET' || !address || (!key && action === builtIn(el.ownerDocument).URL)) return undefined;
  address.search = key ? String(new URLSearchParams([[key, el.getAttribute('value') ?? '']])) : '';
  return { href: address.href, form: true };
}

/**
 * Names a control by its markup alone, which needs no styles.
 * @param {Element} el
 */
function plainLabel(el) {
  const label = dom(el).getAttribute('aria-label') || dom(el).textContent?.trim() || dom(el).getAttribute('title') ||
    dom(el).querySelector('img')?.alt || dom(el).getAttribute('value') || '';
  return label.replace(/\s+/g, ' ').slice(0, 300);
}

/**
 * Lists where the controls of a page, and of its frames from the same site, lead.
 * @param {string} towards if given, links past the first ones are left out unless they have the last word of its path
 * @param {(el: Element) => string} nameOf a control with no name is left out
 * @param {Map<Element, unknown>} [known] those to leave out
 * @returns {{ lang: string, links: Link[] }}
 */
function listLinks(towards, nameOf, known) {
  const path = URL.parse(towards)?.pathname ?? '';
  const word = unescape(path).match(/[a-z]+/gi)?.pop() ?? '?';
  const alike = `:is(a,area):is([href*="${word}" i],[href^="?"],[href$="${CSS.escape(path.replace(/.*\/(?=.)/, ''))}"])`;
  const links = [];
  const documents = [builtIn(document)];
  for (const doc of documents) {
    for (const frame of doc.querySelectorAll('iframe')) if (frame.contentDocument) documents.push(builtIn(frame.contentDocument));
    const anchors = towards ? [...Array.prototype.slice.call(doc.links, 0, FIRST_LINKS), ...doc.querySelectorAll(alike)] : doc.links;
    // A button leads nowhere without a form, and a long list has thousands.
    const buttons = doc.forms.length ? ',button,input[type=submit i],input[type=image i]' : '';
    for (const el of new Set([...anchors, ...doc.querySelectorAll(`option,[onclick*=location]${buttons}`)])) {
      const destination = known?.has(el) ? undefined : destinationByGet(el);
      const name = destination && nameOf(el);
      if (name) links.push({ ...destination, name });
    }
  }
  return { links, lang: documents[0].documentElement?.lang ?? '' };
}
