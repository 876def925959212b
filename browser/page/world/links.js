// Where a page's links and buttons lead, so that the wire gate knows an address by the control behind it.

/**
 * @typedef {object} Link
 * @property {string} href
 * @property {string} name
 * @property {boolean} [form]
 */

const ONLY_NAVIGATES = /^\s*(?:if\s*\(confirm\(.*\)\)\s*)?(?:window\.|document\.)?location(?:\.href)?\s*=\s*(['"])([^'"]+)\1[\s;]*(?:return false[\s;]*)?$/;

/**
 * Says where a control leads whose handler does nothing but go there.
 * @param {Element} el
 */
function scriptedHrefOf(el) {
  const address = ONLY_NAVIGATES.exec(el.getAttribute('onclick')?.slice(0, 2000) ?? '')?.[2];
  return (address && URL.parse(address, el.baseURI)?.href) || '';
}

/**
 * Says where a link or the button of a GET form leads.
 * @param {Element} el
 * @param {string} name
 * @returns {Link[]}
 */
function linkOf(el, name) {
  // A script sends such a link by another method, often to the very address that shows the record.
  if (el.matches('[data-method]:not([data-method=get i]),[data-turbo-method]:not([data-turbo-method=get i]),[hx-post],[hx-put],[hx-patch],[hx-delete]')) return [];
  const scripted = scriptedHrefOf(el);
  if (scripted) return [{ href: scripted, name: cut(name, 300) }];
  const form = formOf(el);
  if (!form) return [{ href: hrefOf(el), name: cut(name, 300) }];
  const { action, method } = destinationOf(form, el);
  const address = URL.parse(action);
  const key = el.matches('[type=image i]') ? '' : el.getAttribute('name');
  if (method !== 'GET' || !address || (!key && action === document.URL)) return [];
  address.search = key ? String(new URLSearchParams([[key, el.getAttribute('value') ?? '']])) : '';
  return [{ href: address.href, name: cut(name, 300), form: true }];
}

/**
 * Lists the links and form buttons that lead to an address, which may lie in a part of the page that has not been read.
 * @param {string} address
 */
function linksTo(address) {
  const path = URL.parse(address)?.pathname;
  const links = [...document.links].filter((link) => link.pathname === path).slice(0, 1000);
  const buttons = [...document.querySelectorAll('button,input')].filter((el) => {
    const form = submits(el) && formOf(el);
    return form && URL.parse(destinationOf(form, el).action)?.pathname === path;
  }).slice(0, 1000);
  const scripted = [...document.querySelectorAll('[onclick*=location]')].filter((el) => URL.parse(scriptedHrefOf(el))?.pathname === path).slice(0, 1000);
  return { links: [...links, ...buttons, ...scripted].flatMap((el) => linkOf(el, nameOf(el))), lang: document.documentElement?.lang };
}
