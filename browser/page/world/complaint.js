// Why a form was not sent: the browser's own objection to a field, or the page's.

/**
 * Gives the objection to the first field that is wrong in an element's form or dialog, or '' if none is.
 * @param {string} node
 */
function complaint(node) {
  const el = locate({ node });
  const form = formOf(nativeOf(el));
  const section = form ?? lineage(el).find((other) => dom(other).matches('dialog,[role=dialog],main,body'));
  const validates = form && !dom(form).hasAttribute('novalidate') && !dom(el).hasAttribute('formnovalidate');
  const wrong = validates ? 'input:invalid,select:invalid,textarea:invalid,[aria-invalid=true]' : '[aria-invalid=true]';
  const field = section && dom(section).querySelector(wrong);
  if (!field) return '';
  const described = document.getElementById((field.getAttribute('aria-errormessage') ?? field.getAttribute('aria-describedby') ?? '').split(' ')[0]);
  const why = /** @type {HTMLInputElement} */ (field).validationMessage || (described ? textOf(described) : '') || 'It is marked as invalid.';
  return `${nameOf(field) || field.getAttribute('name') || 'A field'}: ${why}`;
}
