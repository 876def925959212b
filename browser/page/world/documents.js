// Files that a page embeds, and the page itself when it prints.

/**
 * Gives the address of the file that an element shows, such as a PDF, or "" if it shows a page or a picture.
 * @param {Element} el
 */
function embeddedFile(el) {
  const isObject = el instanceof HTMLObjectElement;
  if (!isObject && !(el instanceof HTMLEmbedElement || el instanceof HTMLIFrameElement)) return '';
  const address = isObject ? el.data : el.src, type = el.getAttribute('type') ?? '';
  if (!/^(https?|blob|data):/.test(address) || /html|^image\//.test(type) || /\.(html?|svg|png|jpe?g|gif)([?#]|$)/i.test(address)) return '';
  if (el instanceof HTMLEmbedElement) return address;
  const content = el.contentDocument;
  // A frame stays blank when what it asked for turns out to be a file.
  const showsNothing = el.contentWindow === null || (content?.URL === 'about:blank' && !content.body?.firstChild && !el.matches('[loading=lazy]'));
  return showsNothing || /pdf/.test(type + content?.contentType) || /^[^?#]*\.pdf([?#]|$)|^data:application\/pdf/i.test(address) ? address : '';
}

/** @param {string} node */
function saveEmbedded(node) {
  Object.assign(document.createElement('a'), { href: embeddedFile(locate({ node })).replace(/#.*/, ''), download: '' }).click();
}

/** Writes the document out with its styles and its fields' values, and without its scripts. */
function printableCopy() {
  const inert = document.implementation.createHTMLDocument();
  const copy = inert.importNode(document.documentElement, true);
  const FIELDS = 'input,textarea,option,canvas';
  const fields = document.querySelectorAll(FIELDS);
  copy.querySelectorAll(FIELDS).forEach((twin, i) => {
    const field = fields[i];
    if (field instanceof HTMLOptionElement) twin.toggleAttribute('selected', field.selected);
    if (field instanceof HTMLTextAreaElement) twin.textContent = shown(field, field.value);
    if (field instanceof HTMLInputElement) {
      twin.setAttribute('value', field.type === 'hidden' ? '' : shown(field, field.value));
      twin.toggleAttribute('checked', field.checked);
    }
    if (field instanceof HTMLCanvasElement) twin.replaceWith(pictureOf(field, inert));
  });
  const styles = [...document.styleSheets, ...document.adoptedStyleSheets].filter((sheet) => !sheet.disabled).map((sheet) => styleOf(sheet, inert));
  for (const el of copy.querySelectorAll('script,noscript,style,link,base,meta[http-equiv]')) el.remove();
  copy.prepend(Object.assign(inert.createElement('base'), { href: document.baseURI }), ...styles);
  return (document.doctype ? '<!doctype html>' : '') + copy.outerHTML;
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Document} owner
 */
function pictureOf(canvas, owner) {
  try {
    return Object.assign(owner.createElement('img'), { src: canvas.toDataURL(), width: canvas.clientWidth });
  } catch {
    return ''; // it holds another site's picture
  }
}

/**
 * @param {CSSStyleSheet} sheet
 * @param {Document} owner
 */
function styleOf(sheet, owner) {
  const media = sheet.media.mediaText;
  try {
    return Object.assign(owner.createElement('style'), { media, textContent: [...sheet.cssRules].map((rule) => rule.cssText).join('\n') });
  } catch {
    return Object.assign(owner.createElement('link'), { media, rel: 'stylesheet', href: sheet.href }); // another site's cannot be read
  }
}

let printedCopy = '';

// A real print() stops the page, and this one cannot. So the page is copied first, in case it then closes or changes back.
performance.addEventListener('belay-print', () => {
  printedCopy = printableCopy();
  Reflect.get(globalThis, 'belayPrint')?.(JSON.stringify({ title: document.title, html: printedCopy }));
});

/** Gives all the text that printing could show, whatever the styles for paper say. */
function printableText() {
  const roots = allRoots();
  const fields = /** @type {HTMLInputElement[]} */ (roots.flatMap((root) => [...root.querySelectorAll('input:not([type=hidden i],[type=password i]),textarea')]));
  const texts = roots.map((root) => {
    let text = '';
    for (const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT); walker.nextNode();) {
      const { parentElement, textContent } = walker.currentNode;
      if (!parentElement || !dom(parentElement).matches('script,style')) text += textContent;
    }
    return text;
  });
  return {
    text: [...texts, document.body?.innerText, ...fields.map((field) => field.value)].join('\n'),
    showsSecret: fields.some((field) => isSecret(field) && field.value),
  };
}
