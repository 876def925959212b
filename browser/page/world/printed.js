// The text that a page prints around a control, as labels and values. The shape is control.Line.

/** @typedef {{ label: string, text: string, level: number, listed?: boolean, own?: boolean, guessed?: boolean }} Printed */
/** @typedef {Printed & { isLabel?: boolean }} Piece A piece with no text stands for a field, whose label is no label of what follows. */

const NOT_PRINTED = 'nav,aside,button,summary,option,time,svg,iframe,[role=navigation],[role=banner],[role=contentinfo],body > header,body > footer,body > div > header,body > div > footer,[class*=breadcrumb],[role=button],[role=menu],[role=menubar],[role=tablist],[role=listbox],[role=timer],[role=combobox]';
const LABELS = 'dt,th,label,[role=term],[role=rowheader]';
const HEADINGS = 'h1,h2,h3,h4,h5,[role=heading],legend,caption,.modal-title';
const MOST_LINES = 300;
/** In anything larger, text is not beside the control. */
const LARGEST_SCOPE = 4000;

/** @param {string} text */
function mayBeLabel(text) {
  return text.length <= 40 && /\p{L}/u.test(text) && !/[\d?]/.test(text);
}

/**
 * @param {string} text
 * @param {Element | undefined} holder the element that has this text and no other
 * @returns {Piece}
 */
function pieceOf(text, holder) {
  const [, label = '', rest = text] = /^([^:\d]{2,40})[:：]\s+(.+)$/.exec(text) ?? [];
  const isLabel = !label && mayBeLabel(text) && (/[:：]$/.test(text) || (!!holder && dom(holder).matches(LABELS)));
  return { label, text: cut(rest, 500), level: 0, isLabel };
}

/**
 * Joins each label to the text after it. Of just two pieces, the first may be one that does not look it.
 * @param {Piece[]} pieces
 * @returns {Piece[]}
 */
function paired(pieces) {
  const joined = [];
  for (let i = 0; i < pieces.length; i++) {
    const [first, next] = [pieces[i], pieces[i + 1]];
    const labels = first.isLabel || (pieces.length === 2 && !first.label && !first.listed && mayBeLabel(first.text));
    if (!labels || !next || next.label || next.isLabel || next.listed) {
      joined.push(first);
      continue;
    }
    joined.push(next.text ? { ...next, label: first.text.replace(/\s*[:：]$/, ''), guessed: !first.isLabel } : next);
    i++;
  }
  return joined;
}

/**
 * Reads a row of a table: a label and its value, or one record of a list.
 * @param {Element} row
 * @returns {Piece[] | undefined} nothing if it only lays out the page
 */
function piecesOfRow(row) {
  if (dom(row).querySelector('table')) return undefined;
  const cells = cellsOf(row).filter((cell) => textOf(cell));
  if (cells.length > 1 && cells.every((cell) => dom(cell).matches('th,[role=columnheader]')) && !/\d/.test(textOf(row))) return [];
  const isRecord = columnsOf(row).length > 0 || (cells.length > 2 && !dom(row).querySelector('th'));
  return isRecord ? [{ label: '', text: recordIn(row), level: 0, listed: true }] : undefined;
}

/**
 * @param {Element} el
 * @param {Element} [except] a child that has been read
 * @returns {Piece[]}
 */
function piecesIn(el, except) {
  /** @type {Piece[]} */
  const pieces = [];
  /** @type {Node[]} */
  let run = [];
  const endLine = () => {
    const textIn = (/** @type {Node} */ node) => (node instanceof Element ? textOf(node) : node.nodeValue ?? '');
    const parts = run.filter((node) => tidy(textIn(node))), first = parts[0];
    const splits = parts.length > 1 && first instanceof Element && mayBeLabel(textOf(first)) && (parts.length === 2 || first.matches(`b,strong,${LABELS}`));
    const rest = tidy(run.slice(splits ? run.indexOf(first) + 1 : 0).map(textIn).join(''));
    if (splits) pieces.push(...paired([pieceOf(textOf(first), first), pieceOf(rest, undefined)]));
    else if (rest) pieces.push(pieceOf(rest, parts.length === 1 && first instanceof Element && first.matches(LABELS) ? first : el));
    run = [];
  };
  for (const node of childrenOf(el)) {
    if (node instanceof Text) run.push(node);
    if (!(node instanceof Element) || UNREAD_TAGS.has(dom(node).localName)) continue;
    const { display, visibility } = getComputedStyle(node);
    if (display === 'none' || visibility !== 'visible' || (node !== except && dom(node).matches(NOT_PRINTED))) continue;
    const isField = node === except || dom(node).matches(FIELDS) || (node instanceof HTMLLabelElement && node.control !== null);
    if (!isField && display === 'inline' && dom(node).localName !== 'br' && !shadowOf(node) && !dom(node).querySelector(`div,p,br,${FIELDS}`)) {
      run.push(node);
      continue;
    }
    endLine();
    if (isField) pieces.push({ label: '', text: '', level: 0 });
    else pieces.push(...((dom(node).matches(TABLE_ROWS) && piecesOfRow(node)) || piecesIn(node)));
  }
  endLine();
  const inList = dom(el).matches('li,[role=listitem]');
  return paired(pieces).map((piece) => (inList && !piece.label ? { ...piece, listed: true } : piece));
}

/**
 * Finds the element that holds a control's record beside other records that have the same control.
 * @param {Element} el
 * @param {Element[]} scopes its ancestors
 */
function listAround(el, scopes) {
  const name = nameOf(el), outermost = scopes.at(-1);
  const twins = !outermost ? [] : [...dom(outermost).querySelectorAll(CSS.escape(dom(el).localName))]
    .filter((other) => other !== el && dom(other).getAttribute('class') === dom(el).getAttribute('class') && dom(other).textContent === dom(el).textContent && nameOf(other) === name && isVisible(other));
  const at = scopes.findIndex((scope) => twins.some((twin) => dom(scope).contains(twin)));
  // A toolbar that is repeated above and below a record has no text of its own.
  return at > 0 && steadyText(scopes[at - 1]).replace(textOf(el), '') ? scopes[at] : undefined;
}

/**
 * Lists the ancestors whose text is about a control, nearest first.
 * @param {Element} el
 */
function scopesOf(el) {
  const scopes = lineage(el).slice(1).filter((scope) => !dom(scope).getElementsByTagName('*')[LARGEST_SCOPE]);
  const last = scopes.findIndex((scope) => dom(scope).matches(`main,[role=main],body,${DIALOGS}`));
  return last < 0 ? scopes : scopes.slice(0, last + 1);
}

/**
 * Reads a control's own row: by its columns if it has any.
 * @param {Element} row
 * @returns {Printed[]}
 */
function printedInRow(row) {
  const columns = columnsOf(row);
  const pieces = columns.length ? cellsOf(row).map((cell, i) => ({ label: columns[i], text: cut(steadyText(cell), 300) })) : piecesIn(row);
  return pieces.map((piece) => ({ ...piece, level: 0, own: true, listed: false }));
}

/**
 * Lists the text around a control, nearest first, less that of other records with the same control.
 * @param {Element} el
 * @returns {Printed[]}
 */
function printedAround(el) {
  const scopes = scopesOf(el), list = listAround(el, scopes), row = rowOf(el);
  const inRow = row && recordAround(el) ? scopes.indexOf(row) : -1;
  const lines = row && inRow >= 0 ? printedInRow(row) : [];
  for (let level = inRow + 1; level < scopes.length && lines.length < MOST_LINES; level++) {
    if (scopes[level] === list || (row === el && level === 0)) continue;
    lines.push(...piecesIn(scopes[level], scopes[level - 1] ?? el).map((piece) => ({ ...piece, level, own: !!list && level < scopes.indexOf(list) && inRow < 0 })));
  }
  return lines.filter((line) => line.text).slice(0, MOST_LINES);
}

/**
 * Gives the headings that a control stands under, the outer first.
 * @param {Element} el
 */
function headingOver(el) {
  const dialog = lineage(el).find((other) => dom(other).matches(DIALOGS));
  const all = [...dom(dialog ?? builtIn(document).documentElement).querySelectorAll(HEADINGS)].slice(0, 200)
    .filter((heading) => !heading.closest('nav,aside') && !heading.contains(el) && isVisible(heading) && boxOf(heading).width > 1 && textOf(heading));
  /** @param {Element} heading */
  const rank = (heading) => Number(heading.ariaLevel ?? heading.localName[1]) || 6;
  /** @param {Element} heading */
  const governs = (heading) => {
    const room = tidy(heading.textContent ?? '').length + (rank(heading) <= 2 ? 100 : 15);
    const section = lineage(heading).find((other) => dom(other).contains(el) || dom(other).matches(`section,article,fieldset,table,form,${ROWS}`) || tidy(dom(other).textContent ?? '').length > room);
    return !!section && dom(section).contains(el) && !!(heading.compareDocumentPosition(el) & Node.DOCUMENT_POSITION_FOLLOWING);
  };
  const over = all.filter(governs), nearest = over.at(-1) ?? all.find((heading) => dialog || rank(heading) === 1);
  const outer = nearest && over.findLast((heading) => rank(heading) < rank(nearest));
  return [outer, nearest].flatMap((heading) => (heading && cut(steadyText(heading), 120)) || []);
}

/**
 * Names the view that a control is in, for a page with no headings: by its outermost tab, or else by the document's title.
 * @param {Element} el
 */
function titleOver(el) {
  const panel = lineage(el).findLast((other) => dom(other).matches('[role=tabpanel]'));
  const id = panel && CSS.escape(dom(panel).getAttribute('id') ?? '');
  const tab = id ? builtIn(document).querySelector(`[role=tab]:is([aria-controls="${id}"],[href="#${id}"])`) : null;
  return cut((panel && givenName(panel)) || (tab && steadyText(tab)) || tidy(builtIn(document).title), 120);
}
