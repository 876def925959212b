// Keeps an open page current, notifies when it is out of sight, and says when it is being watched.
import { announce, call, pageKey, signInAgain } from './api.js';
import { redraw } from './redraw.js';

/** @typedef {{id: string, text: string, link: string}} Notice */

const SIGNED_OUT = 4401;
const SILENCE_MS = 15_000;
const RETRY_MS = 1500;
const WATCHING_EVERY_MS = 10_000;

const canNotify = 'Notification' in window && isSecureContext;

/** @type {Set<string> | undefined} */
let seen;

/** @param {Notice[]} notices */
async function notify(notices) {
  const news = notices.filter((notice) => seen && !seen.has(notice.id));
  seen = new Set(notices.map((notice) => notice.id));
  if (!news[0]) return;
  const { text, link } = news.length === 1 ? news[0] : { text: `${news.length} things need you`, link: '/' };
  // A card that has come into view needs no line, which on a phone would lie on its buttons.
  const { top = Infinity } = document.getElementById(news[0].id)?.getBoundingClientRect() ?? {};
  if (document.hasFocus()) return announce(text, top > 0 && top < innerHeight - 100);
  if (!canNotify || Notification.permission !== 'granted') return;
  // Phones show notifications only through a service worker.
  const worker = await navigator.serviceWorker.getRegistration('/static/');
  await worker?.showNotification('belay', { body: text, tag: news[0].id, data: link });
}

/** @param {number} waiting */
function showCount(waiting) {
  document.title = (waiting ? `(${waiting}) ` : '') + document.title.replace(/^\(\d+\) /, '');
  for (const badge of document.querySelectorAll('[data-waiting]')) badge.textContent = waiting ? String(waiting) : '';
}

async function redrawIfLive() {
  if (!document.hidden && document.querySelector('main[data-live]')) await redraw();
}

function connect() {
  const socket = new WebSocket(`${location.origin.replace('http', 'ws')}/api/live`, pageKey());
  const offline = /** @type {HTMLElement} */ (document.getElementById('offline'));
  // A socket that died while a phone slept never says so.
  let silence = setTimeout(retry, SILENCE_MS);
  function retry() {
    clearTimeout(silence);
    socket.onclose = socket.onmessage = null;
    socket.close();
    setTimeout(() => {
      offline.hidden = false;
      call('GET', '/api/me').catch(() => {}).then(connect); // leads to the sign-in page if that is the cause
    }, RETRY_MS);
  }
  socket.onclose = (event) => event.code === SIGNED_OUT ? setTimeout(signInAgain, RETRY_MS) : retry();
  socket.onmessage = (event) => {
    clearTimeout(silence);
    silence = setTimeout(retry, SILENCE_MS);
    offline.hidden = true;
    const { waiting, notices } = JSON.parse(event.data);
    showCount(waiting);
    redrawIfLive().then(() => notify(notices));
  };
}

function reportWatching() {
  let last = -Infinity;
  const report = () => {
    if (document.hidden || Math.abs(Date.now() - last) < WATCHING_EVERY_MS) return;
    last = Date.now();
    call('POST', '/api/watching').catch(() => {});
  };
  for (const type of ['pointerdown', 'pointermove', 'keydown', 'wheel', 'visibilitychange']) addEventListener(type, report, { passive: true });
  report();
}

function offerNotifications() {
  const button = /** @type {HTMLElement} */ (document.getElementById('notify'));
  const update = () => {
    button.hidden = Notification.permission !== 'default';
    if (Notification.permission === 'granted') navigator.serviceWorker.register('/static/notifications.js');
  };
  button.onclick = () => Notification.requestPermission().then(update);
  update();
}

export function stayLive() {
  connect();
  reportWatching();
  addEventListener('visibilitychange', redrawIfLive);
  if (canNotify) offerNotifications();
}
