// Runs in the page's own world, and tells the isolated one what it cannot see: the page's timers, the
// responses that it reads and the closed shadow roots that it makes. A page that forges or hides these
// events changes only what a reply waits for and shows, never what a click is judged on.
(() => {
  /** The longest delay followed when an input, or a timer that it started, sets it. */
  const LONGEST = 500;
  /** Other timers may come from a reply to the input or from a loop. A few short ones are followed. */
  const LONGEST_STRAY = 50, STRAYS = 6;
  const DEEPEST = 4;
  /** Timers with no delay are how some libraries run each step of a promise, so many are followed. */
  const STEPS = 200;
  /** A timer that is not followed is still mentioned if it is no longer than this. */
  const MENTIONED = 1000;
  /** A timer no longer than this may be one step of many, as in a script's own animation. */
  const STEP = 20;
  const POINTER_MOVES = /^(pointer|mouse)(over|out|enter|leave|move)$/;
  const UNSEEN_WORK = {
    SubtleCrypto: 'decrypt deriveBits deriveKey digest encrypt generateKey importKey sign verify', WebAssembly: 'compile instantiate',
    Blob: 'arrayBuffer bytes stream text', FileReader: 'readAsArrayBuffer readAsDataURL readAsText', HTMLCanvasElement: 'toBlob',
    HTMLImageElement: 'decode', window: 'createImageBitmap', CacheStorage: 'match open', LockManager: 'request',
    ServiceWorker: 'postMessage', BroadcastChannel: 'postMessage',
  };

  const { toString } = Function.prototype;
  /** @type {Set<number>} Animation frames have negative ids. */
  const pending = new Set();
  /** @type {WeakSet<Function>} */
  const seen = new WeakSet();
  /** @type {Set<string>} */
  const loopSources = new Set();
  let strays = STRAYS, steps = STEPS, inputLasts = false, clicking = false, depth = 0;
  /** @type {Function | undefined} The followed timer's callback that is running. */
  let running;

  channel.addEventListener('belay-input', (event) => {
    pending.clear();
    strays = STRAYS;
    steps = STEPS;
    inputLasts = true;
    clicking = event instanceof Signal && event.detail === 'click';
  });
  channel.addEventListener('belay-input-end', () => { inputLasts = false; });

  /** @param {number} id */
  function release(id) {
    if (pending.delete(id)) tell('belay-timer-end', id);
  }

  /**
   * Says whether a timer is one of a click's longer ones, and if so whether the pointer's arrival set it.
   * @param {number} delay
   */
  function originOf(delay) {
    if (!clicking || delay <= STEP) return '';
    return POINTER_MOVES.test(window.event?.type ?? '') ? 'pointer' : 'click';
  }

  /**
   * Knows a loop that makes a new function for each turn by that function's source.
   * @param {Function} callback
   */
  function isLoop(callback) {
    const source = apply(toString, callback, []);
    if (running && source === apply(toString, running, [])) loopSources.add(source);
    return loopSources.has(source);
  }

  /**
   * @param {Function} callback
   * @param {number} delay
   */
  function isFollowed(callback, delay) {
    const repeated = seen.has(callback);
    seen.add(callback);
    if (!delay) return (!repeated || inputLasts || depth > 0) && (steps -= repeated ? STEPS / 10 : 1) > 0;
    const loops = repeated || isLoop(callback);
    const ofInput = depth > 0 || (inputLasts && (!loops || !!window.event));
    if (ofInput && delay <= LONGEST && depth < DEEPEST) return true;
    if (!ofInput && !loops && delay <= LONGEST_STRAY && strays-- > 0) return true;
    if (!loops && delay <= MENTIONED) tell('belay-timer', delay);
    return false;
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
      if (typeof callback !== 'function' || !isFollowed(callback, delay)) {
        if (delay <= STEP) tell('belay-step');
        return apply(native, self, args);
      }
      const origin = originOf(delay);
      const level = depth ? depth + Math.sign(delay) : Number(inputLasts);
      /** @param {unknown[]} values */
      args[0] = (...values) => {
        depth = pending.has(sign * id) ? level : 0;
        running = callback;
        if (start === 'setInterval' && delay <= STEP) tell('belay-step');
        try {
          apply(callback, window, values);
        } finally {
          running = undefined;
          // Promise callbacks that it has just queued are still its work.
          Promise.resolve().then().then().then(() => { depth = 0; release(sign * id); });
        }
      };
      /** @type {number} */
      const id = apply(native, self, args);
      pending.add(sign * id);
      tell('belay-timer-set', `${sign * id} ${origin}`);
      return id;
    });
  }

  wrap(Element.prototype, 'attachShadow', (native, self, args) => {
    const root = apply(native, self, args);
    if (root.mode === 'closed') tell('belay-closed-root');
    return root;
  });
  /** @type {ProxyHandler<Function>['apply']} */
  const parsing = (native, self, args) => { tell('belay-closed-root'); return apply(native, self, args); };
  wrap(Element.prototype, 'setHTMLUnsafe', parsing);
  wrap(Document, 'parseHTMLUnsafe', parsing);
  wrap(Document.prototype, 'open', parsing);
  /** @type {(signal: string) => ProxyHandler<Function>['apply']} */
  const reading = (signal) => (native, response, args) => {
    const result = apply(native, response, args);
    tell(signal, response.url);
    return result;
  };
  for (const name of ['arrayBuffer', 'blob', 'bytes', 'formData', 'json', 'text']) wrap(Response.prototype, name, reading('belay-reading'));
  wrapGetter(Response.prototype, 'body', reading('belay-streaming'));

  /** @type {(delay: number) => ProxyHandler<Function>['apply']} Mentions work that answers within about that time. */
  const mentioned = (delay) => (native, self, args) => {
    tell('belay-timer', delay);
    tell('belay-work', delay);
    return apply(native, self, args);
  };
  wrap(Worker.prototype, 'postMessage', mentioned(LONGEST));
  wrapGetter(SharedWorker.prototype, 'port', mentioned(LONGEST));
  wrap(IDBFactory.prototype, 'open', mentioned(150));
  wrap(IDBDatabase.prototype, 'transaction', mentioned(150));
  wrap(window, 'requestIdleCallback', mentioned(50));
  /** @type {ProxyHandler<Function>['apply']} Tells of work that is not waited for, but that a timer must not overtake. */
  const working = (native, self, args) => { tell('belay-work', LONGEST); return apply(native, self, args); };
  for (const [name, methods] of Object.entries(UNSEEN_WORK)) {
    const owner = Reflect.get(window, name); // some are only for secure pages
    for (const method of owner ? methods.split(' ') : []) wrap(owner.prototype ?? owner, method, working);
  }
  // A port whose other end the page listens to only puts off a task of its own, as React does. Any other may lead to a worker.
  /** @type {WeakMap<MessagePort, MessagePort>} */
  const otherEnds = new WeakMap();
  Reflect.set(window, 'MessageChannel', new Proxy(MessageChannel, {
    construct(native, args, target) {
      const pair = construct(native, args, target);
      otherEnds.set(pair.port1, pair.port2).set(pair.port2, pair.port1);
      return pair;
    },
  }));
  wrap(MessagePort.prototype, 'postMessage', (native, self, args) => (otherEnds.get(self)?.onmessage ? apply : working)(native, self, args));
  // An observer or a transition first calls back with the next frame.
  /** @type {ProxyHandler<Function>['apply']} */
  const framed = (native, self, args) => { tell('belay-frame'); return apply(native, self, args); };
  wrap(IntersectionObserver.prototype, 'observe', framed);
  wrap(ResizeObserver.prototype, 'observe', framed);
  wrap(Document.prototype, 'startViewTransition', framed);

  // belay saves a PDF in place of the print dialog, which nobody could answer.
  wrap(window, 'print', () => tell('belay-print'));

  follow('setTimeout', 'clearTimeout', 1);
  follow('setInterval', 'clearInterval', 1);
  follow('requestAnimationFrame', 'cancelAnimationFrame', -1);

  // Libraries take these from a frame that they then remove, and call them on their own window. A removed frame's
  // wrappers would never be called back, so such a call goes to that window's.
  const TIMERS = Symbol.for('timers');
  const names = ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'requestAnimationFrame', 'cancelAnimationFrame'];
  const own = Object.fromEntries(names.map((name) => [name, Reflect.get(window, name)]));
  Object.defineProperty(window, TIMERS, { value: own });
  for (const name of names) wrap(window, name, (native, self, args) => apply(self?.[TIMERS]?.[name] ?? native, self, args));
})();
