// The service worker behind notifications. A press on one opens its page, and can do nothing else.
self.addEventListener('notificationclick', (/** @type {any} */ event) => {
  event.notification.close();
  event.waitUntil(/** @type {any} */ (self).clients.openWindow(event.notification.data));
});
