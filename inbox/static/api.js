// Calls to the API from a page.

/** The page key proves that a request comes from this origin. The cookie cannot: it ignores ports. */
const KEY = 'belay.key';

export const pageKey = () => localStorage.getItem(KEY) ?? 'none';

/** What a request for a page says about its reader. */
export const pageHeaders = () => ({ 'Belay-Key': pageKey(), 'Belay-Zone': Intl.DateTimeFormat().resolvedOptions().timeZone });

export const newPageKey = () => [...crypto.getRandomValues(new Uint32Array(8))].join('-');

/** @param {string} key */
export const keepPageKey = (key) => localStorage.setItem(KEY, key);

/** Without a session, every address shows the sign-in form. */
export const signInAgain = () => location.reload();

/** @param {string} text */
export const sentence = (text) => text.startsWith('belay') ? text : text.charAt(0).toUpperCase() + text.slice(1);

/**
 * Calls the API, and throws its message if it refuses.
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @param {string} [newKey] the page key of a session that this call opens
 * @returns {Promise<Record<string, any>>}
 */
export async function call(method, path, body, newKey) {
  const headers = { 'Content-Type': 'application/json', 'Belay-Key': pageKey(), ...newKey && { 'Belay-New-Key': newKey } };
  const response = await fetch(path, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error('belay did not answer that press. See whether it was done before you press again');
  });
  if (response.status === 401 && !newKey) signInAgain();
  const reply = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(sentence(reply.error ?? `belay answered with status ${response.status}`));
  return reply;
}

let toastTimer = 0;

/**
 * Shows a line briefly, and reads it to a screen reader.
 * @param {string} text
 * @param {boolean} [unseen] only read it out
 */
export function announce(text, unseen = false) {
  const toast = /** @type {HTMLElement} */ (document.getElementById('toast'));
  toast.textContent = text;
  toast.hidden = !text;
  toast.classList.toggle('unseen', unseen);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => { toast.hidden = true; }, 2500 + 50 * text.length);
}

/**
 * Shows why a press did nothing, until the person closes it or presses again.
 * @param {string} text
 */
export function showRefusal(text) {
  const refusal = /** @type {HTMLElement} */ (document.getElementById('refusal'));
  /** @type {Element} */ (refusal.firstElementChild).textContent = text;
  refusal.hidden = !text;
}
