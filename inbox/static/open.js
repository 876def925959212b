// Asks for this address again with the page key, which following a link cannot send.
// It holds up the parser on purpose: the browser then takes the reply for the page that it was loading,
// so nothing blank is drawn, and the focus, the scroll position and history work as on any page.
{
  const request = new XMLHttpRequest();
  request.open('GET', location.href, false);
  request.setRequestHeader('Belay-Key', localStorage.getItem('belay.key') ?? 'none');
  request.setRequestHeader('Belay-Zone', Intl.DateTimeFormat().resolvedOptions().timeZone);
  let page = '<title>belay</title><p>belay did not answer. Check that it is running, then reload this page.</p>';
  try {
    request.send();
    if (request.getResponseHeader('Content-Type')?.startsWith('text/html')) page = request.responseText;
  } finally {
    document.write(page);
  }
}
