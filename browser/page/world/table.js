// A table as a grid of cells. A windowed grid draws only the cells in view, so Go reads it a window at a time.

const TABLES = 'table,[role=table],[role=grid],[role=treegrid]';
const CELL_ROLES = words('cell gridcell columnheader rowheader');
const WIDEST_TABLE = 1000;
/** How long a grid may take to draw the rows that were scrolled to. */
const LONGEST_REDRAW = 1500;

/** @typedef {{ text: string, link?: string }} Cell */
/** @typedef {{ cells: Cell[], head: boolean }} Row */

/** @param {Element} grid */
function rowsOf(grid) {
  return [...dom(grid).querySelectorAll('tr,[role=row]')].filter((row) => {
    const { parentElement } = dom(row);
    return parentElement && dom(parentElement).closest(TABLES) === grid && dom(row).checkVisibility();
  });
}

/**
 * Lists a row's cells. Grids wrap those of a pinned column.
 * @param {Element} row
 * @returns {Element[]}
 */
function gridCellsOf(row) {
  return [...dom(row).children].flatMap((el) => {
    if (dom(el).matches('td,th') || CELL_ROLES.has(roleOf(el))) return dom(el).checkVisibility() ? el : [];
    return dom(el).matches(`${TABLES},[role=row]`) ? [] : gridCellsOf(el);
  });
}

/**
 * @param {Element} cell
 * @returns {Cell}
 */
function cellOf(cell) {
  const field = dom(cell).querySelector('input:not([type=hidden]),select,textarea');
  const value = field instanceof HTMLSelectElement ? field.selectedOptions[0]?.label
    : field && isEditable(field) ? shown(field, /** @type {HTMLInputElement} */ (field).value) : '';
  const link = dom(cell).querySelector('a[href]');
  return { text: textOf(cell) || value || '', link: link ? hrefOf(link) : undefined };
}

/**
 * @param {Element} row
 * @param {Element[]} cells
 */
function isHead(row, cells) {
  return dom(row).closest('thead') !== null || (cells.length > 0 && cells.every((el) => roleOf(el) === 'columnheader'));
}

/**
 * @param {Element} el
 * @param {string} name
 */
function numberIn(el, name) {
  return parseInt(dom(el).getAttribute(name) ?? dom(el).getAttribute(`aria-${name}`) ?? '', 10) || 0;
}

/**
 * Lays out rows that are all there and all whole. A spanning cell fills each of its places.
 * @param {Element[]} rows
 */
function plainTable(rows) {
  /** @type {Row[]} */
  const grid = rows.map(() => ({ cells: [], head: false }));
  rows.forEach((row, y) => {
    const cells = gridCellsOf(row);
    grid[y].head = isHead(row, cells);
    let x = 0;
    for (const el of cells) {
      while (grid[y].cells[x]) x++;
      const cell = cellOf(el), end = Math.min(x + Math.max(numberIn(el, 'colspan'), 1), WIDEST_TABLE);
      for (const spanned of grid.slice(y, y + Math.max(numberIn(el, 'rowspan'), 1))) {
        for (let i = x; i < end; i++) spanned.cells[i] = cell;
      }
      x = end;
    }
  });
  return grid;
}

/**
 * Finds the heads of a table that scrolls under them, which are then a table of their own just above.
 * @param {Element} grid
 */
function separateHeads(grid) {
  const tables = [...dom(lineage(grid).slice(0, 5).at(-1) ?? grid).querySelectorAll(TABLES)];
  const above = tables[tables.indexOf(grid) - 1];
  const rows = above ? rowsOf(above) : [];
  const adjoins = above && Math.abs(boxOf(above).width - boxOf(grid).width) < 25;
  return adjoins && rows.every((row) => isHead(row, gridCellsOf(row))) ? plainTable(rows) : [];
}

/**
 * Finds what scrolls an element along an axis.
 * @param {Element} el
 * @param {boolean} down
 */
function scrollerOf(el, down) {
  return lineage(el).slice(1).find((other) => {
    const { scrollHeight, clientHeight, scrollWidth, clientWidth } = dom(other);
    const overflows = down ? scrollHeight > clientHeight + 1 : scrollWidth > clientWidth + 1;
    return overflows && other !== document.body && /auto|scroll/.test(getComputedStyle(other)[down ? 'overflowY' : 'overflowX']);
  }) ?? document.scrollingElement ?? document.documentElement;
}

/** Joins the cells of a grid that draws a row in parts, or only while it is in view. */
class GridReader {
  /** @type {Map<string, { head: boolean, place: number, cells: Map<number, Cell> }>} */ rows = new Map();
  /** Whether a row is drawn in parts. */ split = false;
  /** Whether the last rows were never drawn. */ lacksEnd = false;

  /**
   * @param {Element} grid
   * @param {Element[]} rows
   * @param {Element[]} body those of them that are no heads
   */
  constructor(grid, rows, body) {
    this.grid = grid;
    const siblings = Map.groupBy(rows, (row) => dom(row).parentElement);
    /** Whether the rows' own numbers tell them apart. */
    this.numbered = [...siblings.values()].every((part) => new Set(part.map((row) => numberIn(row, 'rowindex')).filter(Boolean)).size === part.length);
    this.down = body.map((row) => scrollerOf(row, true))[0];
    const widest = body.reduce((most, row) => (boxOf(row).width > boxOf(most).width ? row : most));
    this.across = scrollerOf(widest, false);
    this.area = this.areaAround(body[0]);
    const boxes = rows.filter((row) => dom(this.area).contains(row)).map(boxOf);
    const drawn = Math.max(...boxes.map((box) => box.bottom)) - Math.min(...boxes.map((box) => box.top));
    this.rowHeight = Math.max(...body.map((row) => boxOf(row).height));
    const room = Math.max(boxOf(this.area).height, dom(grid).contains(this.down) ? this.down.scrollHeight : 0);
    this.windowed = room - drawn > 2 * this.rowHeight && room > this.down.clientHeight + this.rowHeight;
    this.start = { left: this.across.scrollLeft, top: this.down.scrollTop };
    this.take();
    this.firstCount = this.rows.size;
    this.narrowed = this.columns().length < numberIn(grid, 'colcount') && this.across.scrollWidth > this.across.clientWidth + 1;
  }

  /**
   * Finds the tallest thing that holds the rows and no other text: the room that the grid keeps for them all.
   * @param {Element} row
   */
  areaAround(row) {
    const text = dom(this.grid).textContent?.trim();
    return lineage(row).filter((el) => !dom(el).contains(this.down) && (dom(this.grid).contains(el) || dom(el).textContent?.trim() === text))
      .reduce((most, el) => (boxOf(el).height >= boxOf(most).height ? el : most), row);
  }

  /** Gives the top and bottom of what is in view. */
  view() {
    const top = this.down === document.scrollingElement ? 0 : boxOf(this.down).top;
    return { top, bottom: top + this.down.clientHeight };
  }

  /** Adds the cells that are drawn. */
  take() {
    const origin = this.view().top - this.down.scrollTop;
    /** @type {Map<string, number>} */
    const filled = new Map();
    const drawn = rowsOf(this.grid).map((row) => ({ row, box: boxOf(row), cells: gridCellsOf(row) }));
    for (const { row, box, cells } of drawn.sort((a, b) => a.box.left - b.box.left)) {
      if (!cells.length || (!this.numbered && !textOf(row))) continue; // it only keeps room
      const head = isHead(row, cells);
      const place = this.numbered ? numberIn(row, 'rowindex') : Math.round(box.top - (head ? Math.min(...drawn.filter((other) => isHead(other.row, other.cells)).map((other) => other.box.top)) : origin));
      const key = [place, ...(this.numbered ? [] : [place - 1, place + 1])].map((near) => `${head} ${near}`).find((near) => this.rows.has(near)) ?? `${head} ${place}`;
      const known = this.rows.get(key) ?? { head, place, cells: new Map() };
      this.rows.set(key, known);
      this.split ||= filled.has(key);
      let x = filled.get(key) ?? 1;
      for (const el of cells) {
        x = numberIn(el, 'colindex') || x;
        const cell = cellOf(el), end = Math.min(x + Math.max(numberIn(el, 'colspan'), 1), WIDEST_TABLE);
        for (; x < end; x++) if (cell.text || !known.cells.has(x)) known.cells.set(x, cell);
      }
      filled.set(key, x);
    }
  }

  columns() {
    return [...new Set([...this.rows.values()].flatMap(({ cells }) => [...cells.keys()]))].sort((a, b) => a - b);
  }

  /** Scrolls to the first window. */
  rewind() {
    if (this.narrowed) this.across.scrollTo({ left: 0, behavior: 'instant' });
    if (this.windowed) this.down.scrollBy({ top: boxOf(this.area).top - this.view().top - this.down.clientHeight / 2, behavior: 'instant' });
  }

  /** Scrolls to the next window, and reports whether there is one. */
  advance() {
    const { down, across } = this, { top, bottom } = this.view();
    const from = down.scrollTop, left = across.scrollLeft;
    if (this.windowed && boxOf(this.area).bottom > bottom) {
      // The grid has drawn some rows beyond the view, which need not come into it.
      const lowest = Math.max(...rowsOf(this.grid).filter((row) => boxOf(row).height <= 2 * this.rowHeight).map((row) => boxOf(row).top));
      down.scrollBy({ top: Math.max(Math.min(lowest - top, 3 * down.clientHeight) - down.clientHeight / 4, down.clientHeight / 2), behavior: 'instant' });
      if (down.scrollTop > from) return true;
    }
    this.lacksEnd ||= this.windowed && !this.isDrawn();
    if (!this.narrowed) return false;
    this.rewind();
    across.scrollTo({ left: left + across.clientWidth / 2, behavior: 'instant' });
    return across.scrollLeft !== left;
  }

  /** Reports whether the last row that is in view has been drawn and filled. */
  isDrawn() {
    const edge = Math.min(this.view().bottom, boxOf(this.area).bottom) - 2 * this.rowHeight;
    return rowsOf(this.grid).some((row) => boxOf(row).bottom >= edge && boxOf(row).top <= edge + 2 * this.rowHeight && textOf(row));
  }

  /** Waits for the grid to draw the window that it was scrolled to. */
  async redrawn() {
    const deadline = performance.now() + LONGEST_REDRAW;
    await nextFrame();
    if (!dom(this.area).isConnected) this.area = this.areaAround(rowsOf(this.grid).at(-1) ?? this.grid);
    while (this.windowed && runsScripts && !this.isDrawn() && performance.now() < deadline) await nextChange(50, true);
    // Some draw a few cells in each frame.
    for (let before = ''; performance.now() < deadline && before !== (before = dom(this.grid).textContent ?? '');) await nextFrame();
  }

  result() {
    const columns = this.columns();
    const rows = [...this.rows.values()].sort((a, b) => Number(b.head) - Number(a.head) || a.place - b.place);
    const body = rows.filter(({ head }) => !head);
    const step = this.numbered ? 1 : 2 * this.rowHeight;
    return {
      rows: rows.map(({ head, cells }) => ({ head, cells: columns.map((x) => cells.get(x) ?? { text: '' }) })),
      hasGaps: this.windowed && (body.some((row, i) => (i > 0 && row.place - body[i - 1].place > step) || ![...row.cells.values()].some(({ text }) => text)) || this.lacksEnd),
    };
  }
}

/** @type {GridReader | undefined} The windowed grid that is being read. */
let gridReader;

/**
 * Reads the table at, in or around an element, or the largest in the document. If it is windowed, it only
 * scrolls to the first window: nextWindow and endGrid do the rest.
 * @param {string} node
 */
async function table(node) {
  const scope = node ? locate({ node }) : undefined;
  const found = !scope ? select(TABLES) : dom(scope).matches(TABLES) ? [scope] : [...dom(scope).querySelectorAll(TABLES), dom(scope).closest(TABLES) ?? []].flat();
  if (!found.length) throw new Problem('has no table', 'absent');
  const { grid, rows } = found.map((el) => ({ grid: el, rows: rowsOf(el) })).reduce((most, next) => (next.rows.length > most.rows.length ? next : most));
  const totals = { totalRows: numberIn(grid, 'rowcount'), totalColumns: numberIn(grid, 'colcount') };
  const filled = rows.filter((row) => dom(row).textContent?.trim());
  const isPlain = grid instanceof HTMLTableElement && !totals.totalRows && !totals.totalColumns && rows.length > 200;
  const body = isPlain ? [] : filled.filter((row) => !isHead(row, gridCellsOf(row)));
  const signs = { busy: dom(grid).ariaBusy === 'true', pageBusy: !isPlain && body.length <= 1 && showsBusySign() };
  gridReader = body.length ? new GridReader(grid, filled, body) : undefined;
  if (gridReader?.windowed || gridReader?.narrowed) {
    gridReader.rewind();
    await gridReader.redrawn();
    return { ...totals, ...signs, windowed: true };
  }
  const ordered = gridReader && (gridReader.split || (gridReader.numbered && !(grid instanceof HTMLTableElement)));
  const read = gridReader && ordered ? gridReader.result().rows : plainTable(rows);
  const heads = read.some(({ head, cells }) => head && cells.some(({ text }) => text)) ? [] : separateHeads(grid);
  return { ...totals, ...signs, rows: [...heads, ...read] };
}

/** Takes the cells in view and scrolls on. It reports whether there is more. */
async function nextWindow() {
  if (!gridReader || !dom(gridReader.grid).isConnected) throw new Problem('was replaced while it was being read. Call again', 'lasting');
  gridReader.take();
  const more = gridReader.advance();
  if (more) await gridReader.redrawn();
  return more;
}

/** Gives the rows of the windowed grid, and scrolls it back. */
async function endGrid() {
  if (!gridReader) return undefined;
  const { across, down, start, grid, rows, firstCount, split, narrowed } = gridReader;
  // A table may merely have room to spare.
  const isPlain = rows.size === firstCount && !split && !narrowed && !dom(grid).contains(down);
  const result = isPlain ? { rows: plainTable(rowsOf(grid)), hasGaps: false } : gridReader.result();
  gridReader = undefined;
  across.scrollTo({ left: start.left, behavior: 'instant' });
  down.scrollTo({ top: start.top, behavior: 'instant' });
  await nextFrame();
  const heads = result.rows.some(({ head }) => head) ? [] : separateHeads(grid);
  return { ...result, rows: [...heads, ...result.rows], totalRows: numberIn(grid, 'rowcount') };
}
