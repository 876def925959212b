// Runs in the page's own world, and lets time pass at once when the page only waits for a timer.
// Its timers keep their order, and its clocks move on with them, so that code which measures the wait is content.
// Between actions the clocks stand still until the real time has caught up.
(() => {
  /** The furthest that the page's clocks get ahead, in milliseconds. */
  const MOST_LEAD = 2000;
  /** The time between two frames, and the most that a script's animation is made to jump in one. */
  const FRAME = 17, LONGEST_JUMP = 100;

  const realNow = performance.now.bind(performance), realDate = Date.now;

  /** While the clocks run, how far they are ahead. */
  let lead = 0;
  /** What they show while they stand still. */
  let standing = { time: 0, date: 0 };
  /** @type {Map<number, { due: number, run: () => void, id: number }>} By the id that the page has. */
  const timers = new Map();
  /** @type {Set<number>} Timers that cannot be moved: those with no delay, and those given as text. */
  const unmoved = new Set();
  /** @type {Set<number>} */
  const frames = new Set();
  let drawn = true; // since the last skip
  /** @type {{ from: number, lead: number, least: number }[]} How the real time has lately been turned into the page's, oldest first. */
  const history = [];

  /** @param {number} real */
  const pageTime = (real) => Math.max(real + lead, standing.time);
  /** @param {number} real in the past */
  function pageTimeThen(real) {
    const then = history.findLast(({ from }) => from <= real);
    return then ? Math.max(real + then.lead, then.least) : real;
  }
  const now = () => pageTime(realNow());
  const date = () => (realNow() < standing.time ? Math.max(standing.date, realDate()) : realDate() + lead);
  /** @param {number} due */
  const delayUntil = (due) => Math.ceil(due - lead - realNow());

  /** It is zero if one may come at any moment. */
  function untilNextTimer() {
    let first = Infinity;
    for (const { due } of timers.values()) first = Math.min(first, due);
    return unmoved.size ? 0 : first - now();
  }

  /** @param {number} next */
  function setLead(next) {
    lead = Math.ceil(next);
    if (history.push({ from: realNow(), lead, least: standing.time }) > 1000) history.shift();
    for (const timer of [...timers.values()].sort((a, b) => a.due - b.due)) {
      stopTimer(timer.id);
      timer.id = startTimer(timer.run, delayUntil(timer.due));
    }
  }

  channel.addEventListener('belay-clock-run', () => {
    const ahead = standing.time - realNow();
    standing = { time: 0, date: 0 };
    if (ahead > 0) setLead(ahead + 1);
  });
  channel.addEventListener('belay-clock-rest', () => {
    if (!lead) return;
    standing = { time: now(), date: date() };
    setLead(0);
  });
  channel.addEventListener('belay-clock-skip', () => {
    let wait = untilNextTimer() + 1;
    // A timer may be meant to follow an animation, which must get a frame to end in.
    if (frames.size) wait = drawn ? Math.min(wait - FRAME, LONGEST_JUMP) : 0;
    if (!(wait > 1 && lead + wait <= MOST_LEAD)) return;
    drawn = false;
    setLead(lead + wait);
    tell('belay-clock-skipped', wait);
  });

  channel.addEventListener('belay-clock-ask', () => tell('belay-clock-next', `${untilNextTimer()} ${frames.size}`));

  /** @type {(repeats: boolean) => ProxyHandler<Function>['apply']} An interval becomes a chain of timeouts, which can be moved. */
  const setting = (repeats) => (native, self, args) => {
    const [callback, given, ...values] = args, delay = Math.max(given | 0, Number(repeats));
    if (typeof callback !== 'function') {
      const id = apply(native, self, args);
      unmoved.add(id);
      if (!repeats) startTimer(() => unmoved.delete(id), delay);
      return id;
    }
    if (!delay) {
      /** @type {number} */
      const id = startTimer(() => { unmoved.delete(id); apply(callback, window, values); });
      unmoved.add(id);
      return id;
    }
    const run = () => {
      if (repeats) {
        timer.due += delay * Math.max(Math.ceil((now() - timer.due) / delay), 1);
        timer.id = startTimer(run, delayUntil(timer.due));
      } else {
        timers.delete(id);
      }
      apply(callback, window, values);
    };
    const due = now() + delay, id = startTimer(run, realNow() < standing.time ? delayUntil(due) : delay);
    const timer = { due, run, id };
    timers.set(id, timer);
    return id;
  };
  /** @type {ProxyHandler<Function>['apply']} */
  const clearing = (native, self, args) => {
    const id = args[0] | 0, timer = timers.get(id);
    timers.delete(id);
    unmoved.delete(id);
    return apply(native, self, [timer?.id ?? id]);
  };
  wrap(window, 'setTimeout', setting(false));
  wrap(window, 'setInterval', setting(true));
  wrap(window, 'clearTimeout', clearing);
  wrap(window, 'clearInterval', clearing);
  wrap(window, 'requestAnimationFrame', (native, self, args) => {
    if (typeof args[0] !== 'function') return apply(native, self, args);
    /** @type {number} */
    const id = apply(native, self, [(/** @type {number} */ time) => {
      frames.delete(id);
      drawn = true;
      apply(args[0], undefined, [pageTime(time)]);
    }]);
    frames.add(id);
    return id;
  });
  wrap(window, 'cancelAnimationFrame', (native, self, args) => { frames.delete(args[0] | 0); return apply(native, self, args); });

  wrap(Performance.prototype, 'now', (native, self, args) => pageTime(apply(native, self, args)));
  wrapGetter(Event.prototype, 'timeStamp', (native, self, args) => pageTimeThen(apply(native, self, args)));
  wrap(Date, 'now', date);
  Reflect.set(window, 'Date', Date.prototype.constructor = new Proxy(Date, {
    construct: (native, args, target) => construct(native, args.length ? args : [date()], target),
    apply: (native) => String(construct(native, [date()])),
  }));
})();
