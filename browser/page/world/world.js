// What Go calls, as belay.call(name, ...arguments), and what other packages' scripts may use.

const operations = {
  read, aim, pointInParent, arm, disarm, watch, endInput, settle, isIdle, skipWait, setClock, nextChange, nextFrame, checkText, setValue, findOptions, choose,
  table, nextWindow, endGrid, nextControl, uniqueCSS, surroundings, bestView, complaint,
  paste, readBack, checkFiles, planPick, shownOption, keepsText, saveEmbedded, printableText,

  headings: () => [document.title, ...[...document.querySelectorAll('h1,h2,h3,[role=heading]')].filter(isVisible).slice(0, 20).map((el) => textOf(el))].join('\n'),

  /**
   * V8 takes a large buffer for growth, and begins to collect beside the page's work. The buffer is never touched,
   * and is let go at once, or V8 would put its next collection off.
   * DevTools' own collection stops the page and drops its compiled code, and --expose-gc would let pages write files.
   */
  collectGarbage: () => new ArrayBuffer(256 << 20).transfer(0).byteLength,

  isAsPrinted: () => printedCopy === printableCopy(),

  /** @param {string} towards */
  unreportedLinks: (towards) => listLinks(towards, (el) => cut(nameOf(el), 300), reportedLinks),

  text: () => ({
    text: document.documentElement ? textOf(document.documentElement) : '',
    frames: [...elements].filter(([, el]) => frameIDs.has(el) && isVisible(el)).map(([id]) => id),
  }),

  /**
   * Counts the elements that scripts can see, for comparison with DevTools' count.
   * @param {boolean} thorough whether to look for open shadow roots that have not been met yet, and to count the
   *   texts and comments that hold a "<", which DevTools counts too
   */
  count(thorough) {
    for (const host of closedRoots.keys()) if (!dom(host).isConnected) closedRoots.delete(host);
    if (thorough) allRoots();
    const texts = thorough && document.evaluate("count(/*//text()[contains(., '<')]) + count(/*//comment()[contains(., '<')])", document).numberValue;
    return { elements: knownCount(), texts: Number(texts) };
  },

  /** @param {string} node */
  isChecked: (node) => isChecked(locate({ node })),

  /**
   * @param {string} node
   * @param {boolean} scroll
   */
  box(node, scroll) {
    const el = locate({ node });
    if (scroll && !isVisible(el)) throw new Problem('is not visible', 'lasting');
    if (scroll) dom(el).scrollIntoView({ block: 'nearest', inline: 'nearest', behavior: 'instant' });
    const { left, top, right, bottom } = dom(el).getBoundingClientRect();
    return [{ x: left, y: top }, { x: right, y: bottom }];
  },
};

/**
 * Runs an operation. The reply is JSON already, which is quicker than DevTools' own encoding.
 * @param {keyof typeof operations} name
 * @param {unknown[]} args
 * @returns {string | Promise<string>}
 */
function call(name, args) {
  /** @param {unknown} value */
  const encode = (value) => JSON.stringify({ value });
  /** @param {unknown} error */
  const fail = (error) => JSON.stringify(error instanceof Problem ? error : new Problem(`could not be read (${error})`, 'lasting'));
  labelIndex.clear();
  columnIndex.clear();
  try {
    const value = Reflect.apply(operations[name], undefined, args);
    return value instanceof Promise ? value.then(encode, fail) : encode(value);
  } catch (error) {
    return fail(error);
  }
}

listen();

Object.assign(globalThis, {
  belay: {
    call, secretFields,
    element: elementOf, node: nodeOf, roots: allRoots, visible: isVisible, role: roleOf, text: textOf,
    /** @param {Element} el */
    name: (el) => { labelIndex.clear(); return nameOf(el); },
    /** @param {ShadowRoot} root */
    adoptRoot: (root) => !closedRoots.has(root.host) && closedRoots.set(root.host, root).size > 0,
    /** @param {Element} field */
    adoptField: (field) => { labelIndex.clear(); return factsOf(field, field, []); },
    /** @type {(el: Element, frame: string) => number} */
    adoptFrame: (el, frame) => { frameIDs.set(el, frame); return idOf(el); },
  },
});
