// Runs in the page's own world, and has a reply wait for a worker's answer as for a timer. Some applications
// keep their data in a worker, and draw a view's frame before they have asked it for the content.
(() => {
  /** The longest wait for an answer, in milliseconds. */
  const ANSWER_WAIT = 300;
  /** A worker is not awaited while it owes this many further answers: it is busy, or its messages need none. */
  const MOST_OWED = 2;
  /** How many messages are followed after an input, so that an endless exchange which it starts is not. */
  const QUESTIONS = 100;

  /**
   * @typedef {object} Exchange
   * @property {boolean} speaks
   * @property {number[]} awaited the timers of the unanswered messages that are waited for
   * @property {number} owed how many others are unanswered
   * @property {number} askedIn the input after which the last message was sent
   * @property {number} loopsIn the last input that came between a message and its answer, as each does in an endless exchange
   */
  /** @type {WeakMap<EventTarget, Exchange>} */
  const exchanges = new WeakMap();
  const { addEventListener: listen } = EventTarget.prototype;
  let inputs = 0, questions = 0;
  channel.addEventListener('belay-input', () => { inputs++; questions = QUESTIONS; });

  /** @param {Exchange} exchange */
  function endOldestWait({ awaited }) {
    const timer = awaited.shift();
    stopTimer(timer);
    tell('belay-timer-end', `answer${timer}`);
  }

  /** @param {EventTarget} worker or a port that may lead to one */
  function exchangeWith(worker) {
    const known = exchanges.get(worker);
    if (known) return known;
    const exchange = { speaks: false, awaited: [], owed: 0, askedIn: inputs, loopsIn: 0 };
    apply(listen, worker, ['message', () => {
      exchange.speaks = true;
      if (exchange.askedIn < inputs && (exchange.awaited.length || exchange.owed)) exchange.loopsIn = inputs;
      if (exchange.awaited.length) endOldestWait(exchange);
      else if (exchange.owed) exchange.owed--;
    }]);
    exchanges.set(worker, exchange);
    return exchange;
  }

  /** @type {ProxyHandler<Function>['apply']} */
  const asking = (native, worker, args) => {
    apply(native, worker, args);
    const exchange = exchangeWith(worker);
    exchange.askedIn = inputs;
    if (!exchange.speaks || exchange.owed >= MOST_OWED || exchange.loopsIn === inputs || questions-- <= 0) {
      exchange.owed++;
      return;
    }
    const timer = startTimer(() => { exchange.owed++; endOldestWait(exchange); }, ANSWER_WAIT);
    exchange.awaited.push(timer);
    tell('belay-timer-set', `answer${timer} `);
  };
  wrap(Worker.prototype, 'postMessage', asking);
  wrap(MessagePort.prototype, 'postMessage', asking);
})();
