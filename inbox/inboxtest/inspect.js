// Evaluated in a page after axe-core. Lists what is wrong with the page as it is drawn now.
async () => {
  /** @type {{violations: {id: string, impact: string, nodes: {html: string}[]}[]}} */
  const { violations } = await /** @type {any} */ (window).axe.run({ resultTypes: ['violations'] });
  const faults = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical').map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
  if (document.documentElement.scrollWidth > innerWidth) faults.push('the page scrolls sideways');
  return faults;
}
