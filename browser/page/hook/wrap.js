// What clock.js, activity.js and answers.js share. They are all joined into one function, so the page sees none of their names.

// These are taken before the page's scripts can replace them.
const channel = performance, Signal = CustomEvent, { apply, construct } = Reflect;
const dispatch = channel.dispatchEvent.bind(channel);
const startTimer = setTimeout.bind(window), stopTimer = clearTimeout.bind(window);

/** @type {(name: string, detail?: string | number) => void} Tells the isolated world something. */
const tell = (name, detail) => { dispatch(new Signal(name, { detail })); };

/** @type {(owner: object, name: string, trap: ProxyHandler<Function>['apply']) => void} */
const wrap = (owner, name, trap) => { if (name in owner) Reflect.set(owner, name, new Proxy(Reflect.get(owner, name), { apply: trap })); };

/** @type {typeof wrap} */
const wrapGetter = (owner, name, trap) => {
  const property = /** @type {PropertyDescriptor} */ (Object.getOwnPropertyDescriptor(owner, name));
  wrap(property, 'get', trap);
  Object.defineProperty(owner, name, property);
};
