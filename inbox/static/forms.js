// Sends each form with method="post" to the API route in its action, as JSON.
//
// On the form or its pressed button:
//   data-method   PUT or DELETE; POST by default
//   data-confirm  a question to ask first
//   data-done     a line to show afterwards; {name} in it takes that member of the reply
//   data-next     a page to go to afterwards; by default this one is redrawn
//   data-redraw   on the form: redraw the page after a failure too, as that changes what it shows
// On a field, data-repeats names the field that it must equal.
// A field named a.b sets a member of an object, and a[] adds to a list. {name} in the action takes
// that field. A reply's "redirect" is followed, and its other members fill <output> elements by name.
import { announce, call, keepPageKey, newPageKey, showRefusal } from './api.js';
import { redraw } from './redraw.js';

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement | HTMLButtonElement} Field */

/** @param {Field} field */
export const isEdited = (field) => field instanceof HTMLInputElement && field.type === 'checkbox'
  ? field.checked !== field.defaultChecked
  : 'defaultValue' in field && field.value !== field.defaultValue;

/**
 * A file goes as base64, so that the server sees its bytes whatever its encoding.
 * @param {File} file
 * @returns {Promise<string>}
 */
const base64 = (file) => new Promise((resolve, reject) => {
  const reader = new FileReader();
  reader.onload = () => resolve(String(reader.result).replace(/^[^,]*,?/, ''));
  reader.onerror = () => reject(reader.error);
  reader.readAsDataURL(file);
});

/** @param {Field} field */
function valueOf(field) {
  if (field.role === 'switch') return field.ariaChecked !== 'true';
  if ('lines' in field.dataset) return field.value.split('\n').map((line) => line.trim()).filter(Boolean);
  if (!(field instanceof HTMLInputElement)) return field.value;
  if (field.type === 'checkbox') return field.checked;
  if (field.type === 'number') return field.valueAsNumber;
  return field.files ? field.files[0] && base64(field.files[0]) : field.value;
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} pressed
 */
async function bodyOf(form, pressed) {
  /** @type {Record<string, any>} */
  const body = {};
  for (const field of /** @type {NodeListOf<Field>} */ (form.querySelectorAll(':is(input, textarea, select, button)[name]:enabled'))) {
    const unticked = field instanceof HTMLInputElement && ['checkbox', 'radio'].includes(field.type) && !field.checked;
    if (field instanceof HTMLButtonElement && field !== pressed) continue;
    if ('ifChanged' in field.dataset && !isEdited(field) || field.type === 'radio' && unticked) continue;
    const dot = field.name.indexOf('.');
    if (field.name.endsWith('[]') && dot < 0) (body[field.name.slice(0, -2)] ??= []).push(...unticked ? [] : [field.value]);
    else if (dot >= 0) (body[field.name.slice(0, dot)] ??= {})[field.name.slice(dot + 1)] = await valueOf(field);
    else body[field.name] = await valueOf(field);
  }
  return body;
}

/**
 * @param {string} question
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
function confirmed(question, verb) {
  const dialog = /** @type {HTMLDialogElement} */ (document.getElementById('confirm'));
  /** @type {Element} */ (dialog.querySelector('#confirm-text')).textContent = question;
  /** @type {Element} */ (dialog.querySelector('#confirm-yes')).textContent = verb;
  dialog.returnValue = '';
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener('close', () => resolve(dialog.returnValue === 'yes'), { once: true }));
}

/**
 * @param {HTMLFormElement} form
 * @param {string} text
 */
function showError(form, text) {
  if (!form.isConnected || !form.querySelector('input:not([type=hidden]), textarea')) return showRefusal(text);
  const line = Object.assign(document.createElement('p'), { className: 'notice bad form-error', role: 'alert', textContent: text });
  line.dataset.keep = '';
  form.append(line);
  line.scrollIntoView({ block: 'nearest' });
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} pressed
 */
async function submit(form, pressed) {
  // Everything is read before the first wait, because a redraw may change the form meanwhile.
  const { method = 'POST', confirm, done = '', next, signIn } = { ...form.dataset, ...pressed?.dataset };
  const action = pressed?.getAttribute('formaction') ?? form.getAttribute('action') ?? '';
  const body = await bodyOf(form, pressed);
  const path = action.replace(/\{(\w+)\}/g, (_, name) => {
    const value = encodeURIComponent(body[name].trim());
    delete body[name];
    return value;
  });
  const verb = pressed?.role === 'switch' ? 'Confirm' : pressed?.textContent ?? 'Confirm';
  if (confirm && !await confirmed(confirm, verb)) return;

  const key = signIn === undefined ? undefined : newPageKey();
  const reply = await call(method, path, body, key);
  if (key) {
    keepPageKey(key);
    return location.reload();
  }
  const destination = reply.redirect ?? next;
  if (destination) {
    sessionStorage.setItem('announce', done);
    return location.assign(destination);
  }
  form.reset();
  for (const output of form.querySelectorAll('output')) output.textContent = [reply[output.name] ?? []].flat().join('\n');
  announce(done.replace(/\{(\w+)\}/g, (_, name) => reply[name]));
  await redraw();
}

addEventListener('submit', async (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.getAttribute('method') !== 'post') return;
  event.preventDefault();
  if (form.ariaBusy || event.submitter?.ariaDisabled) return;
  form.ariaBusy = 'true';
  form.querySelector('.form-error')?.remove();
  showRefusal('');
  await submit(form, event.submitter).catch(async (error) => {
    if ('redraw' in form.dataset) await redraw();
    showError(form, error.message);
  });
  form.ariaBusy = null;
});

// Enter in a field would press the form's first button, and a decision must be a press on its own button.
addEventListener('keydown', (event) => {
  if (event.key === 'Enter' && /** @type {Element} */ (event.target).matches('form[data-steady] input')) event.preventDefault();
});

addEventListener('input', (event) => {
  const field = /** @type {Field} */ (event.target);
  if ('edit' in field.dataset) field.toggleAttribute('data-edited', isEdited(field));
  field.form?.querySelector('.form-error')?.remove();
  for (const repeat of /** @type {NodeListOf<HTMLInputElement>} */ (field.form?.querySelectorAll('[data-repeats]') ?? [])) {
    const first = /** @type {HTMLInputElement} */ (repeat.form?.elements.namedItem(repeat.dataset.repeats ?? ''));
    repeat.setCustomValidity(repeat.value === first.value ? '' : 'This is not the same as above.');
  }
});

// Outputs take their default text from whatever they held at the first reset.
addEventListener('reset', (event) => {
  for (const output of /** @type {Element} */ (event.target).querySelectorAll('output')) output.defaultValue = '';
});
