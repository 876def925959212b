/**
 * Lists where the links, GET forms and jump menus of a page and its frames lead, by their plain labels.
 * It runs in the page's own world, which takes one call and no setting up.
 * @param {string} towards if given, links past the first hundred are left out unless they have the last word of its path
 * @returns {{lang: string, links: {href: string, name: string, form?: boolean}[]}}
 */
function listLinks(towards) {
  const sentByScript = '[data-method]:not([data-method=get i]),[data-turbo-method]:not([data-turbo-method=get i]),[hx-post],[hx-put],[hx-patch],[hx-delete]';
  /** @param {Element} el */
  const labelOf = (el) => (el.getAttribute('aria-label') || el.textContent?.trim() || el.getAttribute('title')
    || el.querySelector('img')?.alt || el.getAttribute('value') || '').replace(/\s+/g, ' ').slice(0, 300);
  const word = unescape(URL.parse(towards)?.pathname ?? '').match(/[a-z]+/gi)?.pop() ?? '?';
  const alike = `a:is([href*="${word}" i],[href^="?"])`;
  const links = [];
  const documents = [document];
  for (const doc of documents) {
    for (const frame of doc.querySelectorAll('iframe')) if (frame.contentDocument) documents.push(frame.contentDocument);
    const chosen = towards ? new Set([...Array.prototype.slice.call(doc.links, 0, 100), ...doc.querySelectorAll(alike)]) : doc.links;
    for (const link of chosen) if (typeof link.href === 'string' && !link.matches(sentByScript)) links.push({ href: link.href, name: labelOf(link) });
    for (const option of doc.querySelectorAll('option')) {
      if (/^(\/|\?|https?:)/.test(option.value)) links.push({ href: URL.parse(option.value, doc.baseURI)?.href ?? '', name: labelOf(option) });
    }
    for (const button of /** @type {NodeListOf<HTMLButtonElement>} */ (doc.querySelectorAll('button,input[type=submit]'))) {
      if (!button.form || button.type !== 'submit' || button.matches(sentByScript)) continue;
      const method = button.getAttribute('formmethod') ?? button.form.getAttribute('method') ?? '';
      const action = URL.parse(button.getAttribute('formaction') ?? button.form.getAttribute('action') ?? '', doc.baseURI);
      if (!action || /post|dialog/i.test(method) || (!button.name && action.href === doc.URL)) continue;
      action.search = button.name ? String(new URLSearchParams([[button.name, button.value]])) : '';
      links.push({ href: action.href, name: labelOf(button), form: true });
    }
  }
  return { links, lang: document.documentElement?.lang ?? '' };
}
