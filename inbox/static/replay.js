// The scrubber of a run's replay. The step is in the address, so that each has its own link.
import { redraw } from './redraw.js';

const scrubber = () => /** @type {HTMLInputElement} */ (document.getElementById('scrubber'));

function showStep() {
  history.replaceState(null, '', `?step=${scrubber().value}`);
  redraw();
}

addEventListener('input', (event) => event.target === scrubber() && showStep());

addEventListener('click', (event) => {
  const control = /** @type {Element} */ (event.target).closest('[data-move], [data-step]');
  if (!(control instanceof HTMLElement) || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  scrubber().valueAsNumber = Number(control.dataset.step ?? scrubber().valueAsNumber + Number(control.dataset.move));
  if (control.dataset.step) document.getElementById('replay')?.scrollIntoView({ block: 'nearest' });
  showStep();
});
