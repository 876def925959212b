// The last check: an input that reaches any element but the judged one, its redrawn self or a link's copy is stopped before the page hears of it.

const POINTER_EVENTS = words('pointerdown mousedown pointerup mouseup click auxclick dblclick contextmenu drop');
const KEY_EVENTS = words('keydown keypress beforeinput');

/**
 * What tells an element's redrawn self from another that has taken its place.
 * @typedef {{ submits: boolean, name: string, href: string, around: [Element, string][] }} Likeness
 */

/** @type {{ use: string, actor: Element | undefined, carrying: string, reached: boolean, missed: boolean, dropped: boolean, likeness?: Likeness } | undefined} */
let armed;

/**
 * @param {string} use
 * @param {Element} [actor] none in the frames that no input is meant for
 * @param {string} [carrying] what the pointer holds: "element" or "files"
 */
function arm(use, actor, carrying = '') {
  armed = { use, actor, carrying, reached: false, missed: false, dropped: false };
  if (actor && use === 'click') armed.likeness = likenessOf(actor);
  listen(); // document.open() drops listeners
  if (actor) watch(use);
}

/**
 * @param {Element} el
 * @returns {Likeness}
 */
function likenessOf(el) {
  const around = lineage(el).slice(1, 8).filter((other) => !dom(other).getElementsByTagName('*')[1500]);
  return { submits: submits(nativeOf(el)), name: nameOf(el), href: hrefOf(nativeOf(el)), around: around.map((other) => [other, dom(other).textContent ?? '']) };
}

/**
 * Reports whether an element is the judged one, as the press has redrawn it: it has the same name and address, and
 * the text around it is the same. Selecting a row can also make a control of what is around the element or in it.
 * @param {Element} acting
 * @param {Element} actor
 */
function isRedrawn(acting, actor) {
  const then = armed?.reached && armed.likeness;
  if (!then || nameOf(acting) !== then.name || hrefOf(nativeOf(acting)) !== then.href || submits(nativeOf(acting)) !== then.submits) return false;
  if (dom(actor).isConnected) return lineage(actor).includes(acting) || lineage(acting).includes(actor);
  const [holder, text] = then.around.find(([el]) => dom(el).isConnected) ?? [];
  if (holder) return lineage(acting).includes(holder) && dom(holder).textContent === text;
  // The whole of a long list was redrawn, so only the row can be compared.
  const row = then.around.findIndex(([el]) => dom(el).matches(ROWS)), now = lineage(acting)[row + 1];
  return row >= 0 && now !== undefined && dom(now).textContent === then.around[row][1];
}

function disarm() {
  // A list or a menu opens at the press, and may come under the pointer itself.
  const opens = armed?.missed && armed.actor && lineage(armed.actor).slice(0, 3).some((el) =>
    dom(el).matches('[role=combobox],[aria-haspopup],[aria-expanded=true]') || dom(el).querySelector(':scope > [role=combobox]'));
  const held = armed?.actor && armed.actor === typedInto && (armed.use === 'edit' || armed.use === 'fill') ? readBack(false) : undefined;
  const outcome = { reached: armed?.reached, missed: armed?.missed, dropped: armed?.dropped, opens: !!opens, held };
  armed = undefined;
  endInput();
  return outcome;
}

function listen() {
  for (const type of [...POINTER_EVENTS, ...KEY_EVENTS]) addEventListener(type, inspect, true);
  addEventListener('input', noteTouched, true);
}

/** @param {Event} event */
function inspect(event) {
  if (!armed || !event.isTrusted) return;
  const pointing = armed.use === 'click' || armed.use === 'point';
  if ((pointing || (armed.use === 'access' && armed.actor)) && KEY_EVENTS.has(event.type)) return;
  if (armed.actor && !(pointing && armed.missed) && isMeant(event, armed.actor, pointing)) {
    armed.reached = true;
    armed.dropped ||= event.type === 'drop';
    return;
  }
  armed.missed = true;
  event.preventDefault();
  event.stopImmediatePropagation();
}

/**
 * @param {Event} event
 * @param {Element} actor
 * @param {boolean} pointing
 */
function isMeant(event, actor, pointing) {
  if (KEY_EVENTS.has(event.type)) {
    const focused = focusedElement();
    if (!focused) return false; // the page has emptied itself
    // The boxes of a one-time code or a phone number pass the focus along.
    return focused === actor || (armed?.use === 'edit' && [actor, focused].every((el) => dom(el).matches('input[maxlength]:not([type=password])')));
  }
  let target = event.composedPath()[0];
  if (!(target instanceof Element)) return false;
  if (closedRoots.has(target)) {
    if (!pointing || !(event instanceof MouseEvent)) return lineage(actor).includes(target);
    target = elementAt(event.clientX, event.clientY) ?? target;
  }
  const acting = actorOf(/** @type {Element} */ (target));
  if (acting === actor || (pointing && (isRedrawn(acting, actor) || (event instanceof MouseEvent && isCopyOver(acting, actor, event.clientX, event.clientY))))) return true;
  // Pages lay a sheet over themselves to catch files, which are asked about wherever they land.
  if (armed?.carrying === 'files') return event.type === 'drop';
  // What a script drags follows the pointer or pushes its neighbours aside, so any element may get the release.
  if (armed?.carrying && event.type !== 'click') return event.type !== 'drop' || lineage(acting).includes(actor);
  // Plain content may be redrawn under the pointer, and is no other control.
  if (pointing) return !dom(acting).matches(ACTORS) && !CONTROL_ROLES.has(roleOf(acting)) && armed?.reached && lineage(actor).includes(acting);
  // A key clicks too: Enter the form's button, and an arrow the next radio button.
  const form = armed?.use !== 'access' && formOf(actor);
  return (form && acting === defaultButton(form)) || [actor, acting].every((el) => dom(el).matches('input[type=radio]'));
}
