addEventListener('click', (event) => {
  const sends = /** @type {Element} */ (event.target).closest('[sends]')?.getAttribute('sends');
  if (sends) event.preventDefault();
  for (const { url, ...request } of JSON.parse(sends ?? '[]')) fetch(url, request);
});
