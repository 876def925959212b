// Keeps a press from landing on a button that was not there when the person decided to press.
// A button in a data-steady form is out of action for a moment after it appears, moves or changes meaning.

const PAUSE_MS = 700;
const SLACK_PX = 6;

/** @type {WeakMap<Element, number>} */
const timers = new WeakMap();

const buttons = () => /** @type {HTMLButtonElement[]} */ ([...document.querySelectorAll('form[data-steady] button')]);

/** @param {HTMLButtonElement} button */
function pause(button) {
  button.ariaDisabled = 'true';
  clearTimeout(timers.get(button));
  timers.set(button, setTimeout(() => { button.ariaDisabled = null; }, PAUSE_MS));
}

/** @param {HTMLButtonElement} button */
function describe(button) {
  const { x, y } = button.getBoundingClientRect();
  const hidden = [...button.form?.querySelectorAll('input[type=hidden]') ?? []].map((input) => input.outerHTML);
  return { x, y, meaning: [button.form?.getAttribute('action'), button.value, ...hidden].join() };
}

/**
 * Makes a change to the page, and pauses each button that it disturbed.
 * @param {() => void} change
 */
export function steadily(change) {
  const before = new Map(buttons().map((button) => [button, describe(button)]));
  change();
  const disturbed = buttons().filter((button) => {
    const was = before.get(button), is = describe(button);
    return !was || was.meaning !== is.meaning || Math.hypot(was.x - is.x, was.y - is.y) > SLACK_PX;
  });
  disturbed.forEach(pause);
}

/** Pauses every button now, and whenever this page comes to the front: a press may be meant for what was there. */
export function steadyAll() {
  const pauseAll = () => buttons().forEach(pause);
  pauseAll();
  addEventListener('focus', pauseAll);
  addEventListener('visibilitychange', pauseAll);
}
