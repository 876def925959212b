// The page's timers, as hook/activity.js reports them, and the skipping of the wait for them by hook/clock.js.

/** How soon to ask again whether a wait can be skipped. */
const SKIP_RETRY = 10;
/** The longest time between two steps of a page that goes on in steps. */
const STEP = 20;
/** The longest delay of a followed timer. */
const LONGEST_TIMER = 500;

/**
 * The origin of each followed timer that has yet to run, by its id. It is "click" for one of a click's longer timers,
 * "pointer" if the pointer's arrival set it, and otherwise empty.
 * @type {Map<string, string>}
 */
const pendingTimers = new Map();
/** When the last of the timers that are not followed is due. */
let otherTimersEnd = 0;
/** Until when a worker, a database or the like may answer. */
let workEnd = 0;
/** When the page last set or ran a short timer that is not followed. */
let lastStep = -Infinity;
/** Counts the waits for a timer, so that leave to skip one does not pass for another. */
let timerWaits = 0;
let animationsEnding = false;
let onTimerEnd = () => {};

performance.addEventListener('belay-timer-set', (event) => {
  const [id, origin] = String(detailOf(event)).split(' ');
  pendingTimers.set(id, origin);
});
performance.addEventListener('belay-timer-end', (event) => {
  pendingTimers.delete(String(detailOf(event)));
  onTimerEnd();
});
performance.addEventListener('belay-timer', (event) => {
  otherTimersEnd = Math.max(otherTimersEnd, performance.now() + Number(detailOf(event)));
});
performance.addEventListener('belay-work', (event) => {
  workEnd = Math.max(workEnd, performance.now() + Number(detailOf(event)));
});
performance.addEventListener('belay-step', () => { lastStep = performance.now(); });
performance.addEventListener('belay-clock-skipped', (event) => {
  const skipped = Number(detailOf(event));
  otherTimersEnd -= skipped;
  for (const animation of allAnimations()) {
    if (animation.playState === 'running' && typeof animation.currentTime === 'number') animation.currentTime += skipped * animation.playbackRate;
  }
  setTimeout(() => onTimerEnd()); // after the timer that is now due, followed or not
});

/**
 * Resolves when a followed timer has run or been cleared, or it is time to look again.
 * @param {number} deadline
 * @param {boolean} skippable whether to ask Go, which sees the network, to skip the wait
 * @returns {Promise<void>}
 */
function nextTimerEnd(deadline, skippable) {
  onTimerEnd(); // that of a settling which Go has given up
  const now = performance.now();
  if (skippable && !awaitsWork()) Reflect.get(globalThis, 'belayIdle')?.(String(timerWaits));
  return new Promise((resolve) => {
    const finish = () => { clearTimeout(timer); timerWaits++; onTimerEnd = () => {}; resolve(); };
    const timer = setTimeout(finish, Math.min(deadline - now, skippable ? SKIP_RETRY : Infinity));
    onTimerEnd = finish;
  });
}

/**
 * Resolves to whether the page changes its content in a further short step, if it has one coming.
 * @returns {Promise<boolean> | boolean}
 */
function nextStep() {
  const { timer, frames } = comingUp();
  if (timer < STEP) return nextChange(STEP, false);
  return frames > 0 && Promise.race([nextChange(STEP, false), Promise.resolve(nextFrame()).then(() => false)]);
}

/** Gives the time until the page's next timer, followed or not, and how many callbacks wait for a frame. */
function comingUp() {
  let timer = 0, frames = 0;
  performance.addEventListener('belay-clock-next', (event) => { [timer, frames] = String(detailOf(event)).split(' ').map(Number); }, { once: true });
  performance.dispatchEvent(new Event('belay-clock-ask'));
  return { timer, frames };
}

function awaitsWork() {
  return animationsEnding || performance.now() < workEnd;
}

/** Resolves to whether the document, once it has run its waiting tasks, will do nothing in the time that another could skip. */
async function isIdle() {
  if (!runsScripts) return true;
  await idle();
  const { timer, frames } = comingUp();
  return timer > LONGEST_TIMER && !frames && !awaitsWork();
}

/**
 * Lets the next timer run now. Animations that would end before it do so first, and the page hears of that in a frame.
 * @param {string} wait as nextTimerEnd named it
 */
async function skipWait(wait) {
  const { timer } = comingUp();
  if (wait !== String(timerWaits) || awaitsWork() || timer > LONGEST_TIMER) return;
  const ending = [SHOWING, SHIFTING].flatMap((properties) => endingAnimations(properties, timer)).filter(({ playbackRate }) => playbackRate > 0);
  if (!ending.length) {
    performance.dispatchEvent(new Event('belay-clock-skip'));
    return;
  }
  for (const animation of ending) animation.finish();
  animationsEnding = true;
  await nextFrame();
  animationsEnding = false;
  onTimerEnd();
}

/** @param {'run' | 'rest'} state */
function setClock(state) {
  performance.dispatchEvent(new Event(`belay-clock-${state}`));
}
