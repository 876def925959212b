// A table as a grid of cells.

const TABLES = 'table,[role=table],[role=grid],[role=treegrid]';
const CELL_ROLES = words('cell gridcell columnheader rowheader');
const WIDEST_TABLE = 1000;

/** @param {Element} grid */
function rowsOf(grid) {
  return [...grid.querySelectorAll('tr,[role=row]')].filter((row) => row.parentElement?.closest(TABLES) === grid && row.checkVisibility());
}

/** @param {Element} cell */
function cellOf(cell) {
  const field = cell.querySelector('input:not([type=hidden]),select,textarea');
  const value = field instanceof HTMLSelectElement ? field.selectedOptions[0]?.label
    : field && isEditable(field) ? shown(field, /** @type {HTMLInputElement} */ (field).value) : '';
  const link = cell.querySelector('a[href]');
  return { text: textOf(cell) || value || '', link: link ? hrefOf(link) : undefined };
}

/**
 * Reads the table at, in or around an element, or the largest in the document. A spanning cell fills each of its places.
 * @param {string} node
 */
function table(node) {
  const scope = node ? locate({ node }) : undefined;
  const found = scope?.matches(TABLES) ? [scope] : scope ? [...scope.querySelectorAll(TABLES), scope.closest(TABLES) ?? []].flat() : select(TABLES);
  const rows = found.map(rowsOf).reduce((most, next) => (next.length > most.length ? next : most), []);
  if (!rows.length) throw new Problem('has no table', 'lasting');

  /** @type {{ cells: ReturnType<typeof cellOf>[], head: boolean }[]} */
  const grid = rows.map(() => ({ cells: [], head: false }));
  rows.forEach((row, y) => {
    const cells = [...row.children].filter((el) => (el.matches('td,th') || CELL_ROLES.has(roleOf(el))) && el.checkVisibility());
    grid[y].head = row.closest('thead') !== null || (cells.length > 0 && cells.every((el) => roleOf(el) === 'columnheader'));
    let x = 0;
    for (const el of cells) {
      while (grid[y].cells[x]) x++;
      /** @param {string} name */
      const span = (name) => Math.max(1, parseInt(el.getAttribute(name) ?? el.getAttribute(`aria-${name}`) ?? '', 10) || 1);
      const cell = cellOf(el), end = Math.min(x + span('colspan'), WIDEST_TABLE);
      for (const spanned of grid.slice(y, y + span('rowspan'))) {
        for (let i = x; i < end; i++) spanned.cells[i] = cell;
      }
      x = end;
    }
  });
  return grid;
}
