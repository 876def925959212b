// The page's timers, as hook/activity.js reports them, and what is learned of those that a click sets.
// A timer's origin names the code that set it. It is "pointer" for one that the pointer's arrival set, and
// empty for one that is always waited for.

/** @type {Map<string, string>} The origin of each followed timer that has yet to run, by its id. */
const pendingTimers = new Map();
/** @type {Map<string, boolean>} By origin, whether a timer that has run drew, sent or started anything. */
const timerEffects = new Map();
/** @type {Promise<unknown>} Resolves when timerEffects has every timer that has run. */
let timersJudged = Promise.resolve();
/** Counts what the page has sent, and the work that it has put off. */
let thingsStarted = 0;
/** When the page last set or ran a short timer that is not followed. */
let lastStep = -Infinity;
let onTimerEnd = () => {};

performance.addEventListener('belay-timer-set', (event) => {
  const [id, origin] = String(detailOf(event)).split(' ');
  pendingTimers.set(id, origin);
});
performance.addEventListener('belay-timer-end', (event) => {
  pendingTimers.delete(String(detailOf(event)));
  onTimerEnd();
});
performance.addEventListener('belay-timer-run', (event) => {
  const origin = String(detailOf(event));
  if (origin !== 'pointer' && !timerEffects.get(origin) && timerEffects.size < 100) timersJudged = judgeTimer(origin);
});
performance.addEventListener('belay-step', () => { lastStep = performance.now(); });
for (const signal of ['belay-send', 'belay-print', 'belay-timer-set', 'belay-timer', 'belay-step', 'belay-frame']) {
  performance.addEventListener(signal, noteStart);
}

function noteStart() {
  thingsStarted++;
}

/**
 * Watches a timer that is about to run, and the tasks that follow, since a library may draw in a later one.
 * @param {string} origin
 */
async function judgeTimer(origin) {
  const roots = [document, ...metRoots];
  const fields = () => roots.flatMap((root) => [...root.querySelectorAll('input,textarea,select')])
    .map((field) => `${/** @type {HTMLInputElement} */ (field).value} ${field.matches(':checked')}`).join('\n');
  const before = { thingsStarted, fields: fields() };
  let drew = false;
  const observer = new MutationObserver((records) => {
    drew ||= records.some(({ target, attributeName, oldValue }) => !attributeName || dom(/** @type {Element} */ (target)).getAttribute(attributeName) !== oldValue);
  });
  for (const root of roots) observer.observe(root, { subtree: true, childList: true, characterData: true, attributeOldValue: true });
  await idle();
  observer.disconnect();
  // What it does in a frame cannot be seen from here.
  timerEffects.set(origin, timerEffects.get(origin) || drew || thingsStarted !== before.thingsStarted || fields() !== before.fields || window.length > 0);
}

/**
 * Resolves when a followed timer has run or been cleared.
 * @param {number} deadline
 * @returns {Promise<void>}
 */
function nextTimerEnd(deadline) {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, deadline - performance.now());
    onTimerEnd = () => { clearTimeout(timer); resolve(); };
  });
}
