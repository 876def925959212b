// Waiting for the page to finish what an input started. hook/timers.js reports the page's timers,
// by events on `performance`, which both worlds share and document.open() leaves alone.

const SHOWING = /^(opacity|visibility|display|transform|translate|scale|(max-?)?(width|height))/i;
const LONGEST_ANIMATION = 500;
/** How long to follow a page that keeps changing. */
const LONGEST_SETTLING = 1200;

/** @typedef {{ navigation: EventTarget, scheduler: { postTask(task: () => void, options: { priority: string }): void } }} NewGlobals */
const chromiumWindow = /** @type {Window & typeof globalThis & NewGlobals} */ (window);

let timersPending = false;
let downloadStarted = false;
/** @type {Set<Animation> | undefined} Those that were under way before the input. */
let earlierAnimations;
let wake = () => {};

// A sandboxed frame runs no callbacks, so there is nothing to wait for in it and no way to wait.
let runsScripts = false;
performance.addEventListener('belay-probe', () => { runsScripts = true; });
performance.dispatchEvent(new Event('belay-probe'));
performance.addEventListener('belay-busy', () => { timersPending = true; });
performance.addEventListener('belay-idle', () => { timersPending = false; wake(); });

function watch() {
  timersPending = downloadStarted = false;
  earlierAnimations = new Set(document.getAnimations());
  performance.dispatchEvent(new Event('belay-input'));
  chromiumWindow.navigation.addEventListener('navigate', noteDownload);
}

/** @param {Event & { downloadRequest?: string | null }} event */
function noteDownload(event) {
  downloadStarted ||= event.downloadRequest !== null;
}

function endInput() {
  performance.dispatchEvent(new Event('belay-input-end'));
}

/**
 * Resolves to whether the document changed within a time.
 * @param {number} limit milliseconds
 * @param {boolean} attributes whether these count
 * @returns {Promise<boolean> | boolean}
 */
function nextChange(limit, attributes) {
  return runsScripts && new Promise((resolve) => {
    const observer = new MutationObserver(() => finish(true));
    const timer = setTimeout(() => finish(false), limit);
    /** @param {boolean} changed */
    const finish = (changed) => { observer.disconnect(); clearTimeout(timer); resolve(changed); };
    observer.observe(document, { subtree: true, childList: true, characterData: true, attributes });
  });
}

function nextFrame() {
  return runsScripts && new Promise((resolve) => {
    requestAnimationFrame(() => setTimeout(resolve));
    setTimeout(resolve, 200);
  });
}

/** Resolves when the tasks, short timers and animations that the input led to are done. */
async function settle() {
  const deadline = performance.now() + LONGEST_SETTLING;
  let waited = false;
  while (runsScripts && performance.now() < deadline) {
    await new Promise((resolve) => {
      const timer = setTimeout(resolve, 100);
      chromiumWindow.scheduler.postTask(() => { clearTimeout(timer); resolve(undefined); }, { priority: 'background' });
    });
    const earlier = earlierAnimations;
    const animations = earlier ? endingAnimations(SHOWING, LONGEST_ANIMATION).filter((animation) => !earlier.has(animation)) : [];
    if (!timersPending && !animations.length) {
      // A page that worked by a timer may go on in steps, as a typewriter or a progress count does.
      if (waited && performance.now() < deadline - LONGEST_SETTLING / 2 && await nextChange(20, false)) continue;
      break;
    }
    waited = true;
    await new Promise((resolve) => {
      const timer = setTimeout(resolve, deadline - performance.now());
      wake = () => { clearTimeout(timer); resolve(undefined); };
      if (!timersPending) Promise.allSettled(animations.map((animation) => animation.finished)).then(wake);
    });
  }
  const download = downloadStarted;
  downloadStarted = false;
  return { download };
}
