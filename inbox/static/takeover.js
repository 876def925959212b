// Shows a run's page and passes a person's pointer and keys to it, in order.
import { call, sentence } from './api.js';

/** @param {string} id */
const byID = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {HTMLElement} remote */
function control(remote) {
  const api = remote.dataset.api ?? '';
  const picture = /** @type {HTMLImageElement} */ (byID('remote-picture'));
  const problem = byID('remote-problem');
  const address = byID('remote-address');
  /** @type {{input: object, done?: () => void}[]} */
  const waiting = [];
  let sending = false;
  let problemUntil = 0;

  /** @param {string} text */
  function report(text) {
    if (!text && Date.now() < problemUntil) return;
    problemUntil = text ? Date.now() + 5000 : 0;
    Object.assign(problem, { textContent: sentence(text), hidden: !text });
  }

  /**
   * @param {object} input
   * @param {() => void} [done] called if the page got it
   */
  async function send(input, done) {
    waiting.push({ input, done });
    if (sending) return;
    sending = true;
    while (waiting.length) {
      const batch = waiting.splice(0, 100);
      const given = await call('POST', `${api}/input`, { inputs: batch.map(({ input }) => input) }).then(() => true, (error) => report(error.message));
      if (given) for (const { done } of batch) done?.();
    }
    sending = false;
  }

  /** @param {MouseEvent} event */
  function pointOf({ clientX, clientY }) {
    const box = picture.getBoundingClientRect();
    const scale = picture.naturalWidth / box.width;
    return { x: (clientX - box.left) * scale, y: (clientY - box.top) * scale };
  }

  // A finger scrolls this page, so only its taps are passed on. A mouse can drag.
  picture.addEventListener('pointerdown', (event) => {
    if (event.pointerType === 'touch' || event.button) return;
    picture.setPointerCapture(event.pointerId);
    send({ kind: 'down', ...pointOf(event) });
  });
  picture.addEventListener('pointermove', (event) => {
    if (event.pointerType !== 'touch' && event.buttons === 1) send({ kind: 'drag', ...pointOf(event) });
  });
  picture.addEventListener('pointerup', (event) => {
    if (event.button) return;
    if (event.pointerType === 'touch') send({ kind: 'down', ...pointOf(event) });
    send({ kind: 'up', ...pointOf(event) });
  });
  picture.addEventListener('wheel', (event) => {
    event.preventDefault();
    send({ kind: 'scroll', ...pointOf(event), by: event.deltaY });
  });
  picture.addEventListener('keydown', (event) => {
    if (event.key === 'Escape') return byID('remote-zoom').focus();
    const typed = [...event.key].length === 1;
    if ((event.ctrlKey && !event.altKey) || event.metaKey || !(typed || /^(Enter|Tab|Backspace|Delete|Home|End|Arrow\w+)$/.test(event.key))) return;
    event.preventDefault();
    event.stopPropagation();
    send(typed ? { kind: 'text', text: event.key } : { kind: 'key', text: event.key });
  });
  addEventListener('paste', (event) => {
    if (document.activeElement === picture) send({ kind: 'text', text: event.clipboardData?.getData('text') ?? '' });
  });
  byID('remote-text').addEventListener('submit', (event) => {
    event.preventDefault();
    const field = /** @type {HTMLInputElement} */ (remote.querySelector('[name=text]'));
    if (!field.value) return report('first enter the text to type');
    send({ kind: 'text', text: field.value }, () => {
      field.value = '';
      problemUntil = 0;
    });
  });
  remote.addEventListener('click', (event) => {
    const button = /** @type {HTMLElement} */ (event.target);
    const { key, scroll, input } = button.dataset;
    if (key) send({ kind: 'key', text: key });
    if (input) send({ kind: input });
    if (scroll) send({ kind: 'scroll', x: picture.naturalWidth / 2, y: picture.naturalHeight / 2, by: Number(scroll) });
    if (button.id === 'remote-zoom') button.ariaPressed = String(button.ariaPressed !== 'true');
  });

  /**
   * A picture is shown only once it is decoded, because a press is placed by its size.
   * @param {string} jpeg in base64
   */
  async function show(jpeg) {
    const next = new Image();
    next.src = URL.createObjectURL(new Blob([Uint8Array.from(atob(jpeg), (byte) => byte.charCodeAt(0))], { type: 'image/jpeg' }));
    await next.decode();
    URL.revokeObjectURL(picture.src);
    picture.src = next.src;
  }

  async function watch() {
    if (!remote.isConnected) return;
    let pause = document.hidden ? 2000 : 120;
    try {
      const screen = await call('POST', `${api}/screen`);
      if (screen.picture) await show(screen.picture);
      address.textContent = screen.address;
      report(screen.problem ?? '');
    } catch (error) {
      report(/** @type {Error} */ (error).message);
      pause = 2000;
    }
    setTimeout(watch, pause);
  }
  watch();
}

const template = document.querySelector('#remote-place template');
if (template instanceof HTMLTemplateElement) {
  template.after(template.content.cloneNode(true));
  control(byID('remote'));
  // On a phone a new card would be out of sight, above the page that waits for it.
  new MutationObserver((changes) => {
    const card = changes.flatMap((change) => [...change.addedNodes]).find((node) => node instanceof Element && node.matches('.card'));
    if (card instanceof Element) card.scrollIntoView({ block: 'start' });
  }).observe(byID('wanted'), { childList: true });
}
