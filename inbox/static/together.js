// Keeps "Approve all" off each card that the person has touched: it would run the agent's version.
import { isEdited } from './forms.js';

function leaveOutTouched() {
  const form = document.getElementById('approve-all');
  if (!form) return;
  const cards = [...form.querySelectorAll('input')];
  for (const card of cards) {
    const fields = /** @type {NodeListOf<HTMLInputElement>} */ (document.querySelectorAll(`#${card.dataset.card}-decision :is(input, textarea)`));
    card.disabled = [...fields].some(isEdited);
  }
  const untouched = cards.filter((card) => !card.disabled).length;
  const button = /** @type {HTMLButtonElement} */ (form.querySelector('button'));
  button.textContent = untouched === cards.length ? `Approve all ${untouched}` : `Approve the ${untouched} untouched`;
  button.disabled = untouched === 0;
}

// In the capturing phase, so that it comes before the form is read.
for (const type of ['input', 'submit', 'redrawn', 'pageshow']) addEventListener(type, leaveOutTouched, true);
