// What sign-ins need inside a frame's isolated world. It reports facts and fills fields; Go decides.

/**
 * What the page reader lends to other scripts.
 * @typedef {{
 *   secretFields: WeakSet<Element>, given?: WeakSet<Element>, drawn?: (Element | Text)[], veils?: Animation[],
 *   element(node: string): Element | undefined, node(el: Element): string, roots(): (Document | ShadowRoot)[],
 *   visible(el: Element): boolean, name(el: Element): string, text(el: Element): string,
 * }} Reader
 */

/**
 * @param {string} operation
 * @param {unknown[]} args
 */
function signIn(operation, ...args) {
  /** @type {Reader} */
  const reader = Reflect.get(globalThis, 'belay');
  const BUTTONS = 'button, input[type=submit], input[type=button], input[type=image], [role=button], a[href="#"], a[href^="javascript:"], a:not([href])';
  const DRAWN_BUTTONS = 'div:not(:has(div, input, button, a)), span:not(:has(*))';
  const FIELDS = 'textarea, input:not([type=hidden], [type=submit], [type=button], [type=image], [type=reset], [type=checkbox], [type=radio])';
  const DIALOGS = 'dialog, [role=dialog], [role=alertdialog], [aria-modal=true]';

  /** @param {Element} el */
  const above = (el) => {
    const parent = Reflect.get(Node.prototype, 'parentNode', el); // a form's fields shadow its properties
    return parent instanceof ShadowRoot ? parent.host : parent instanceof Element ? parent : null;
  };

  /** @type {(el: Element | null, selector: string) => Element | null} */
  const closest = (el, selector) => (!el || Element.prototype.matches.call(el, selector) ? el : closest(above(el), selector));

  /**
   * Lists what matches in the order of the page, through shadow roots.
   * @param {string} selector
   */
  function all(selector) {
    const roots = reader.roots();
    if (roots.length === 1) return [...document.querySelectorAll(selector)];
    const shadows = new Map(roots.map((root) => [root instanceof ShadowRoot ? root.host : null, root]));
    /** @type {(root: Document | ShadowRoot | undefined) => Element[]} */
    const inside = (root) => [...root?.querySelectorAll('*') ?? []].flatMap((el) => [...el.matches(selector) ? [el] : [], ...inside(shadows.get(el))]);
    return inside(document);
  }

  /**
   * Leaves out the traps that pages set for robots, and what they park for password managers.
   * @param {Element} el
   */
  function usable(el) {
    const box = el.getBoundingClientRect();
    return reader.visible(el) && box.width > 2 && box.height > 2 && box.right + scrollX > 0 && box.bottom + scrollY > 0 &&
      !closest(el, '[inert]') && !el.matches('[aria-hidden=true][tabindex="-1"]') && !(el.matches(FIELDS) && foldedAway(above(el)));
  }

  /** @type {(el: Element | null) => boolean} */
  const foldedAway = (el) => el !== null && el !== document.body &&
    ((Element.prototype.getBoundingClientRect.call(el).height <= 2 && /^(hidden|clip)$/.test(getComputedStyle(el).overflowY) && getComputedStyle(el).display !== 'contents') || foldedAway(above(el)));

  /**
   * Knows a button that is only drawn as one.
   * @param {Element} el
   */
  function looksPressable(el) {
    const label = el.textContent?.trim() ?? '';
    return label !== '' && label.length < 40 && !closest(above(el), `${BUTTONS}, a, label`) &&
      (el.matches('[onclick], [class*=btn i], [class*=button i]') || getComputedStyle(el).cursor === 'pointer');
  }

  function allControls() {
    const plain = `${FIELDS}, ${BUTTONS}`;
    return all(`${plain}, ${DRAWN_BUTTONS}`).filter((el) => (el.matches(plain) || looksPressable(el)) && usable(el));
  }

  /** @param {Element} el */
  const formOf = (el) => /** @type {HTMLFormElement | null} */ (Reflect.get(el, 'form') ?? closest(el, 'form'));

  /** @type {(el: Element | null, ...names: string[]) => string} */
  const attributes = (el, ...names) => names.map((name) => (el && Element.prototype.getAttribute.call(el, name)) ?? '').join(' ').trim();

  /** @param {Element} el */
  const actionOf = (el) => {
    const form = formOf(el);
    if (el.hasAttribute('formaction')) return String(Reflect.get(el, 'formAction'));
    return form ? String(Reflect.get(HTMLFormElement.prototype, 'action', form)) : '';
  };

  /** @param {HTMLInputElement} field */
  const fieldFacts = (field) => ({
    node: reader.node(field), type: field.type, label: reader.name(field).slice(0, 200),
    hints: attributes(field, 'name', 'id', 'placeholder'), autocomplete: attributes(field, 'autocomplete').toLowerCase(),
    filled: field.value !== '', required: field.required, fixed: field.disabled || (field.readOnly && field.value !== ''), box: boxesWith(field).length > 1,
    masked: getComputedStyle(field).getPropertyValue('-webkit-text-security') !== 'none',
    search: field.type === 'search' || closest(field, 'search, [role=search]') !== null,
    origin: self.origin, action: actionOf(field),
  });

  /**
   * @param {Element} scope a form, or the dialog or page around fields that have none
   * @param {Element[]} controls its fields and buttons, in order
   */
  function formFacts(scope, controls) {
    const fields = /** @type {HTMLInputElement[]} */ (controls.filter((el) => el.matches(FIELDS))).slice(0, 100);
    const dialog = closest(scope, DIALOGS);
    const headings = all('h1, h2, h3, h4, h5, legend, [role=heading]').filter((el) => reader.visible(el) &&
      closest(el, DIALOGS) === dialog && el.compareDocumentPosition(fields[fields.length - 1]) & Node.DOCUMENT_POSITION_FOLLOWING);
    const box = fields[0].getBoundingClientRect();
    const onTop = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    return {
      hints: scope === document.documentElement ? '' : attributes(scope, 'id', 'name', 'class', 'aria-label'),
      heading: headings.length ? reader.text(headings[headings.length - 1]).slice(0, 200) : '',
      text: reader.text(dialog ?? scope).slice(0, 1000),
      hidden: scope instanceof HTMLFormElement ? [...scope.querySelectorAll('[type=hidden]')].slice(0, 100).map((el) => attributes(el, 'name')) : [],
      covered: onTop !== null && ![null, dialog].includes(closest(onTop, DIALOGS)),
      fields: fields.map(fieldFacts),
      buttons: controls.filter((el) => !el.matches(FIELDS)).slice(0, 100).map((el) => ({
        node: reader.node(el), name: reader.name(el).slice(0, 200), action: actionOf(el),
        submits: formOf(el) !== null && /^(submit|image)$/.test(Reflect.get(el, 'type')),
        after: controls.slice(0, controls.indexOf(el)).filter((other) => other.matches(FIELDS)).length,
      })),
    };
  }

  /** @param {Element} el */
  const scopeOf = (el) => formOf(el) ?? closest(el, DIALOGS) ?? document.documentElement;

  /** @param {string} node */
  function input(node) {
    const el = reader.element(node);
    if (!(el instanceof HTMLInputElement) || !el.isConnected) throw new Error('the field is gone');
    return el;
  }

  /**
   * Lists a field, or all the one-digit boxes that it is among.
   * @param {Element} field
   */
  function boxesWith(field) {
    /** @param {Element} el */
    const small = (el) => el instanceof HTMLInputElement && (el.maxLength === 1 || el.offsetWidth <= 80) && el.matches(FIELDS) && usable(el);
    const row = small(field) ? all('input').filter((el) => small(el) && scopeOf(el) === scopeOf(field)) : [];
    return /** @type {HTMLInputElement[]} */ (row.length >= 4 && row.length <= 10 ? row : [field]);
  }

  /**
   * Keeps a field's value out of what the agent reads, and the page's selection out of the clipboard.
   * @param {Element} field
   */
  function seal(field) {
    if (!reader.given) for (const type of ['copy', 'cut']) addEventListener(type, (event) => event.preventDefault(), true);
    (reader.given ??= new WeakSet()).add(field);
    reader.secretFields.add(field);
  }

  /** @param {Element} el */
  const valueOf = (el) => (el instanceof HTMLInputElement || el instanceof HTMLTextAreaElement ? el.value : el.textContent ?? '');

  function focused() {
    return reader.roots().map((root) => root.activeElement).findLast((el) => el?.matches('input, textarea, [contenteditable]'));
  }

  /**
   * Types in one turn of the event loop, so that nothing can move the focus between the check and the text.
   * @param {HTMLInputElement} field
   * @param {string} text
   * @returns {string} what went wrong, if anything
   */
  function type(field, text) {
    if (field.maxLength >= 0 && text.length > field.maxLength) return 'the field takes fewer characters than the saved value has';
    const key = { key: text.length === 1 ? text : 'Unidentified', bubbles: true, composed: true };
    field.focus();
    field.select();
    field.dispatchEvent(new KeyboardEvent('keydown', key));
    if (focused() !== field || !document.execCommand('insertText', false, text)) return 'the field does not take text';
    field.dispatchEvent(new KeyboardEvent('keyup', key));
    field.dispatchEvent(new Event('change', { bubbles: true }));
    // Forms check a field as it is left. It keeps the focus, for Enter.
    field.dispatchEvent(new FocusEvent('blur', { composed: true }));
    field.dispatchEvent(new FocusEvent('focusout', { bubbles: true, composed: true }));
    return '';
  }

  /** Lists each field and run of text that is drawn, and each innermost element, whose attributes may be. */
  function drawn() {
    /** @type {Set<Element | Text>} */
    const parts = new Set(all('input, textarea, :not(:has(*), script, style)'));
    for (const root of reader.roots()) {
      const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
      for (let text; (text = walker.nextNode());) {
        if (!text.nodeValue?.trim() || text.parentElement?.matches('script, style')) continue;
        parts.add(/** @type {Text} */ (text));
        // Some pages colour a shown password a character at a time.
        const word = text.nodeValue.length === 1 ? text.parentElement?.parentElement : null;
        if (word && word !== document.documentElement) parts.add(word);
      }
    }
    return [...parts];
  }

  /** @param {() => unknown} read */
  const ifAllowed = (read) => { try { return read(); } catch { return ''; } }; // a sandboxed frame has no storage

  const operations = {
    look() {
      /** @type {Map<Element, Element[]>} */
      const scopes = new Map();
      for (const el of allControls()) {
        const scope = scopeOf(el);
        if (!scopes.get(scope)?.push(el)) scopes.set(scope, [el]);
      }
      for (const [scope, own] of scopes) {
        if (!(scope instanceof HTMLFormElement)) continue;
        // A form's button may stand after it, as in a dialog's footer.
        const around = scopes.get(closest(scope, DIALOGS) ?? document.documentElement) ?? [];
        own.push(...around.filter((el) => !el.matches(FIELDS) && el.compareDocumentPosition(scope) & Node.DOCUMENT_POSITION_PRECEDING).slice(0, 5));
      }
      const [navigation] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType('navigation'));
      return {
        url: location.href, title: document.title, document: String(performance.timeOrigin), status: navigation?.responseStatus ?? 0,
        text: document.body ? reader.text(document.body).slice(0, 4000) : '',
        forms: [...scopes].filter(([, own]) => own.some((el) => el.matches(FIELDS))).slice(0, 50).map(([scope, own]) => formFacts(scope, own)),
        handsOff: document.querySelector('form [type=hidden]:is([name^=SAML], [name=id_token], [name=wresult])') !== null,
        links: all('a[href], button, [role=button]').slice(0, 1000).map((el) => ({
          name: (el.textContent?.trim() || attributes(el, 'aria-label') || attributes(el, 'title')).slice(0, 60),
          node: reader.visible(el) && !formOf(el) ? reader.node(el) : '',
        })),
      };
    },

    /** @param {string} node */
    field: (node) => fieldFacts(input(node)),

    /** @param {string} node */
    seal: (node) => boxesWith(reader.element(node) ?? input(node)).forEach(seal),

    /**
     * @param {{ node: string, origin: string, action: string }} checked the field as it was when its destinations were checked
     * @param {string} text
     * @param {boolean} secret
     */
    async fill(checked, text, secret) {
      if (!reader.element(checked.node)?.isConnected) return 'the page drew the form anew. Call again';
      const field = input(checked.node);
      if (self.origin !== checked.origin || actionOf(field) !== checked.action) return 'the form changed where it goes';
      const boxes = boxesWith(field);
      if (secret) boxes.forEach(seal);
      if (boxes.length === 1) return !secret && field.value === text ? '' : type(field, text);
      if (boxes.length !== text.length) return `the page has ${boxes.length} boxes, which the saved value does not fit`;
      for (const [i, box] of boxes.entries()) {
        const problem = await type(box, text[i]); // the pause lets the page enable the next box
        if (problem) return problem;
      }
      return '';
    },

    /** @param {string} node */
    value(node) {
      const el = reader.element(node);
      return { sealed: el !== undefined && reader.given?.has(el) === true, value: el?.matches('input, textarea, [contenteditable]') ? valueOf(el) : '' };
    },

    /** Names the field that has the keyboard, or the first of its boxes. */
    focused() {
      const field = document.hasFocus() ? focused() : undefined;
      if (!field?.matches(`${FIELDS}, [contenteditable]`)) return {};
      return { node: reader.node(boxesWith(field)[0] ?? field), type: Reflect.get(field, 'type'), label: reader.name(field).slice(0, 200), hints: attributes(field, 'name', 'id') };
    },

    /** @param {string} node */
    typed(node) {
      const el = reader.element(node);
      return el ? boxesWith(el).map(valueOf).join('') : '';
    },

    contents: () => ({
      markup: [
        document.documentElement?.outerHTML, ...reader.roots().map((root) => (root instanceof ShadowRoot ? root.innerHTML : '')),
        ...all('input, textarea').map(valueOf),
      ].join('\n'),
      stored: [() => localStorage, () => sessionStorage, () => document.cookie].map((read) => JSON.stringify(ifAllowed(read))).join('\n'),
      traces: [
        location.href, document.referrer, window.name, ifAllowed(() => JSON.stringify(history.state)), ...performance.getEntries().map(({ name }) => name),
      ].join('\n'),
    }),

    texts() {
      reader.drawn = drawn();
      return reader.drawn.map((part) => (part instanceof Text ? part.data : [valueOf(part), attributes(part, ...part.getAttributeNames())].join('\n')));
    },

    /**
     * Blanks parts of what texts listed, until unveil. An animation changes nothing in the page's markup.
     * @param {number[]} indexes
     * @param {boolean} sealed whether to blank the sealed fields too
     */
    veil(indexes, sealed) {
      const chosen = new Set(indexes);
      const parts = (reader.drawn ?? []).filter((part, i) => chosen.has(i) || (sealed && part instanceof Element && reader.given?.has(part) && valueOf(part)));
      const holders = parts.map((part) => (part instanceof Text ? part.parentElement ?? /** @type {ShadowRoot | null} */ (part.parentNode)?.host : part));
      const blank = { filter: 'opacity(0)', color: 'transparent', webkitTextFillColor: 'transparent' };
      reader.veils = holders.flatMap((el) => (el ? [(closest(el, 'select') ?? el).animate([blank, blank], { duration: 60_000 })] : []));
      reader.drawn = undefined;
      return reader.veils.length > 0;
    },

    unveil: () => reader.veils?.forEach((veil) => veil.cancel()),
  };
  return Reflect.apply(Reflect.get(operations, operation), undefined, args);
}
