// Waiting for the page to finish what an input started. hook/activity.js reports what the page does,
// by events on `performance`, which both worlds share and document.open() leaves alone.

const SHOWING = /^(opacity|visibility|display|transform|translate|scale|(max-?)?(width|height))/i;
const SCROLLING_KEY = /^(Page|Arrow|Home|End| )/;
const LONGEST_ANIMATION = 500;
/** How long to follow a page that keeps changing. */
const LONGEST_SETTLING = 1200;
const ANIMATION_STEP = 60;
const MOST_FRAMES = 4;
const BUSY_SIGNS = '[aria-busy=true], progress:not([value]), [role=progressbar]:not([aria-valuenow])';
/** Finds the short texts that trail off, and then those of them that mean "Loading…" rather than "Select…". */
const TRAILING_OFF = "//text()[contains(., '…') or contains(., '...') or . = 'Loading'][string-length(normalize-space()) < 30]";
const AT_WORK = /^\s*\S+(ing|ndo)\b|wait|laden|lädt|chargement|en cours|caricamento|загруз|ładowanie|iyor|中|중|جار/i;

/** @typedef {{ navigation: EventTarget, scheduler: { postTask(task: () => void, options: { priority: string }): void } }} NewGlobals */
const chromiumWindow = /** @type {Window & typeof globalThis & NewGlobals} */ (window);

/** @type {Map<string, boolean>} The addresses of the responses that the page has begun to read, and whether it awaits their end. */
const responsesRead = new Map();
/** How many frames must be drawn before the page hears of what has happened. */
let framesDue = 0;
let settlings = 0;
let downloadStarted = false;
let unanswered = false; // an input has changed nothing yet
/** When a script last changed a style, while the input has changed nothing but attributes. */
let restyled = 0;
const firstChange = new MutationObserver((records) => {
  unanswered = false;
  if (records.some(({ attributeName }) => attributeName === 'style')) restyled = performance.now();
  // Libraries add an element and take it away at once, to measure it.
  const added = new Set(records.flatMap(({ addedNodes }) => [...addedNodes]));
  const lasting = records.some(({ type, removedNodes }) => type === 'characterData' || [...removedNodes].some((node) => !added.has(node)));
  if (!lasting && ![...added].some((node) => dom(node).isConnected)) return;
  restyled = 0;
  firstChange.disconnect();
});
/** @type {Set<Animation> | undefined} Those that were under way before the input. */
let earlierAnimations;

// A sandboxed frame runs no callbacks, so there is nothing to wait for in it and no way to wait.
let runsScripts = false;
performance.addEventListener('belay-probe', () => { runsScripts = true; });
performance.dispatchEvent(new Event('belay-probe'));
performance.addEventListener('belay-frame', awaitFrame);
for (const signal of ['belay-reading', 'belay-streaming']) {
  performance.addEventListener(signal, (event) => {
    if (responsesRead.size < 1000) responsesRead.set(String(detailOf(event)), signal === 'belay-reading');
  });
}

function awaitFrame() {
  framesDue ||= 1;
}

/** @param {KeyboardEvent} event */
function noteScrollingKey({ key }) {
  if (SCROLLING_KEY.test(key) && !isEditable(focusedElement())) framesDue = 2; // one to scroll, and one to report it
}

/** @param {Event & { detail?: unknown }} event */
function detailOf(event) {
  return event.detail;
}

/** @param {string} [use] what the input is */
function watch(use) {
  pendingTimers.clear();
  downloadStarted = false;
  otherTimersEnd = workEnd = framesDue = restyled = 0;
  unanswered = true;
  firstChange.observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
  earlierAnimations = new Set(allAnimations());
  performance.dispatchEvent(new CustomEvent('belay-input', { detail: use }));
  chromiumWindow.navigation.addEventListener('navigate', noteDownload);
  addEventListener('keydown', noteScrollingKey, true);
  addEventListener('beforetoggle', noteClosing, true);
}

/** @param {Event} event */
function noteClosing({ target }) {
  if (target instanceof HTMLDialogElement && target.open) awaitFrame();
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
 * @param {boolean} styles whether attributes and the ends of animations count
 * @returns {Promise<boolean> | boolean}
 */
function nextChange(limit, styles) {
  return runsScripts && new Promise((resolve) => {
    const observer = new MutationObserver(() => finish(true));
    const timer = setTimeout(() => finish(false), limit), ended = new AbortController();
    /** @param {boolean} changed */
    const finish = (changed) => { observer.disconnect(); ended.abort(); clearTimeout(timer); resolve(changed); };
    for (const type of styles ? ['transitionend', 'animationend'] : []) addEventListener(type, () => finish(true), { capture: true, signal: ended.signal });
    observer.observe(document, { subtree: true, childList: true, characterData: true, attributes: styles });
  });
}

function nextFrame() {
  return runsScripts && new Promise((resolve) => {
    requestAnimationFrame(() => setTimeout(resolve));
    setTimeout(resolve, 200);
  });
}

/** Reports whether the page shows nothing yet for an input or a load, or says that it is at work. */
function looksUnfinished() {
  return unanswered || showsBusySign() || !document.body?.innerText?.trim();
}

/** Reports whether the page shows a control or a text that it did not when it was last read, and no sign of being at work. */
function showsOutcome() {
  return !unanswered && hasNewLines() && !showsBusySign();
}

function showsBusySign() {
  if ([...document.querySelectorAll(BUSY_SIGNS)].some(isVisible)) return true;
  const found = document.evaluate(TRAILING_OFF, document, null, XPathResult.UNORDERED_NODE_ITERATOR_TYPE);
  for (let text; (text = found.iterateNext());) {
    if (AT_WORK.test(text.textContent ?? '') && text.parentElement && isVisible(text.parentElement)) return true;
  }
  return false;
}

/** Ends at once the short animations that an input began, since only their end is read. It reports whether there were any. */
function finishAnimations() {
  const earlier = earlierAnimations;
  const begun = earlier ? endingAnimations(SHOWING, LONGEST_ANIMATION).filter((animation) => !earlier.has(animation) && animation.playbackRate) : [];
  for (const animation of begun) animation.finish();
  return begun.length > 0;
}

/**
 * Resolves when the page has run its waiting tasks.
 * @returns {Promise<void>}
 */
function idle() {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, 100);
    chromiumWindow.scheduler.postTask(() => { clearTimeout(timer); resolve(); }, { priority: 'background' });
  });
}

/**
 * Resolves when the tasks, short timers and animations that the input led to are done.
 * @param {boolean} promptly whether the wait for a timer may be skipped. Then, too, the pointer's timers and a script's own
 *   animation are waited for only until an outcome shows.
 */
async function settle(promptly) {
  const turn = ++settlings;
  const deadline = performance.now() + LONGEST_SETTLING;
  let timed = false, frames = 0;
  while (runsScripts && performance.now() < deadline) {
    await idle();
    if (turn !== settlings) return {}; // Go gave this one up, as at a dialog
    const now = performance.now(), origins = [...pendingTimers.values()];
    // A click's longer timer often only stands in for the end of an animation.
    if (origins.every(Boolean) && finishAnimations()) {
      await nextFrame(); // which tells the page that they have ended
    } else if (origins.some((origin) => !promptly || origin !== 'pointer')) {
      await nextTimerEnd(deadline, promptly);
      timed = !!earlierAnimations;
    } else if (framesDue && frames++ < MOST_FRAMES) {
      framesDue--;
      await nextFrame();
    } else if (origins.length && !showsOutcome()) {
      await nextTimerEnd(deadline, promptly);
      timed = true;
    } else if (now < otherTimersEnd && looksUnfinished()) {
      await nextChange(Math.min(otherTimersEnd, deadline) - now + 2, false);
    } else if (timed && now - restyled < ANIMATION_STEP && now < deadline - LONGEST_SETTLING / 2) {
      if (promptly && showsOutcome()) break;
      await nextChange(ANIMATION_STEP, true); // a script's own animation, at whose end it shows the outcome
    } else if (!timed || now - lastStep > ANIMATION_STEP || now > deadline - LONGEST_SETTLING / 2 || !await nextStep()) {
      break; // a page that answered by a timer may go on in steps, as a typewriter or a progress count does
    }
  }
  const outcome = { download: downloadStarted, reading: Object.fromEntries(responsesRead) };
  downloadStarted = false;
  responsesRead.clear();
  if (!unanswered) firstChange.disconnect();
  return outcome;
}
