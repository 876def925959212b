// Runs in the page's own world, the only place from which its timers can be seen. It tells the isolated
// world while one that an input started is pending, and when a closed shadow root is made. A page that
// forges or hides these events changes only what a reply waits for and shows, never what a click is judged on.
(() => {
  /** The longest delay followed when an input, or a timer that it started, sets it. */
  const LONGEST = 500;
  /** Other timers may come from a reply to the input or from a loop. A few short ones are followed. */
  const LONGEST_STRAY = 50, STRAYS = 6;
  const DEEPEST = 4;
  /** Timers with no delay are how some libraries run each step of a promise, so many are followed. */
  const STEPS = 200;

  const channel = performance, Signal = Event, { apply } = Reflect;
  const dispatch = channel.dispatchEvent.bind(channel);
  /** @type {Set<number>} Animation frames have negative ids. */
  const pending = new Set();
  /** @type {WeakSet<Function>} */
  const seen = new WeakSet();
  let strays = STRAYS, steps = STEPS, inputLasts = false, depth = 0;

  channel.addEventListener('belay-input', () => { pending.clear(); strays = STRAYS; steps = STEPS; inputLasts = true; });
  channel.addEventListener('belay-input-end', () => { inputLasts = false; });

  /** @type {(owner: object, name: string, trap: ProxyHandler<Function>['apply']) => void} */
  const wrap = (owner, name, trap) => { Reflect.set(owner, name, new Proxy(Reflect.get(owner, name), { apply: trap })); };

  /** @param {number} id */
  function release(id) {
    if (pending.delete(id) && !pending.size) dispatch(new Signal('belay-idle'));
  }

  /**
   * @param {Function} callback
   * @param {number} delay
   */
  function isFollowed(callback, delay) {
    const repeated = seen.has(callback);
    seen.add(callback);
    if (!delay) return (!repeated || inputLasts || depth > 0) && (steps -= repeated ? STEPS / 10 : 1) > 0;
    if (depth || (inputLasts && (!repeated || window.event))) return delay <= LONGEST && depth < DEEPEST;
    return !repeated && delay <= LONGEST_STRAY && strays-- > 0;
  }

  /**
   * @param {'setTimeout' | 'setInterval' | 'requestAnimationFrame'} start
   * @param {'clearTimeout' | 'clearInterval' | 'cancelAnimationFrame'} stop
   * @param {number} sign
   */
  function follow(start, stop, sign) {
    wrap(window, stop, (native, self, args) => { release(sign * args[0]); return apply(native, self, args); });
    wrap(window, start, (native, self, args) => {
      const callback = args[0], delay = start === 'requestAnimationFrame' ? 16 : Math.max(Number(args[1]) || 0, 0);
      if (typeof callback !== 'function' || !isFollowed(callback, delay)) return apply(native, self, args);
      const level = depth ? depth + Math.sign(delay) : Number(inputLasts);
      /** @param {unknown[]} values */
      args[0] = (...values) => {
        depth = pending.has(sign * id) ? level : 0;
        try {
          apply(callback, window, values);
        } finally {
          // Promise callbacks that it has just queued are still its work.
          Promise.resolve().then().then().then(() => { depth = 0; release(sign * id); });
        }
      };
      /** @type {number} */
      const id = apply(native, self, args);
      if (pending.add(sign * id).size === 1) dispatch(new Signal('belay-busy'));
      return id;
    });
  }

  wrap(Element.prototype, 'attachShadow', (native, self, args) => {
    const root = apply(native, self, args);
    if (root.mode === 'closed') dispatch(new Signal('belay-closed-root'));
    return root;
  });
  follow('setTimeout', 'clearTimeout', 1);
  follow('setInterval', 'clearInterval', 1);
  follow('requestAnimationFrame', 'cancelAnimationFrame', -1);
})();
