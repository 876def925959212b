// What every inbox page does: send forms to the API, stay current, and move between cards by key.
import { announce, showRefusal } from './api.js';
import './forms.js';
import { stayLive } from './live.js';
import { dismiss } from './redraw.js';
import { steadyAll } from './steady.js';
import './together.js';

/** @param {KeyboardEvent} event */
function moveBetweenCards(event) {
  const step = { j: 1, k: -1 }[event.key];
  const target = /** @type {Element} */ (event.target);
  if (!step || event.ctrlKey || event.metaKey || event.altKey || target.closest('input, textarea, select, dialog')) return;
  const cards = /** @type {HTMLElement[]} */ ([...document.querySelectorAll('.card')]);
  const next = cards[cards.findIndex((card) => card.contains(target)) + step];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: 'start' });
}

if (document.body.classList.contains('bare')) {
  document.getElementById('insecure')?.toggleAttribute('hidden', isSecureContext);
} else {
  steadyAll();
  stayLive();
  addEventListener('keydown', moveBetweenCards);
}
announce(sessionStorage.getItem('announce') ?? '');
sessionStorage.removeItem('announce');

addEventListener('click', (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  if (target.dataset.dismiss) dismiss(target.dataset.dismiss);
  if (target.dataset.dismiss || target.closest('#refusal button')) showRefusal('');
});
