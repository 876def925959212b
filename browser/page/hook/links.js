/**
 * Counts the links and forms that may lead to an address. It runs in the page's own world, so that a page
 * with none needs no isolated one.
 * @param {string} address without its fragment
 */
function countWaysTo(address) {
  const links = [...document.links].filter((link) => link.href.split('#')[0] === address);
  if (!address.includes('?')) return links.length;
  const path = URL.parse(address)?.pathname;
  const forms = [...document.querySelectorAll('form,[formaction]')]
    .filter((el) => URL.parse(el.getAttribute('formaction') ?? el.getAttribute('action') ?? '', document.baseURI)?.pathname === path);
  return links.length + forms.length;
}
