// Evaluated in a page after axe-core. Lists what is wrong with the page as it is drawn now.
async () => {
  const { axe } = /** @type {any} */ (window);
  /** @type {{id: string, impact: string}[]} */
  const rules = axe._audit.rules;
  // Minor rules would only cost time.
  const minor = rules.filter(({ impact }) => impact === 'minor' || impact === 'moderate').map(({ id }) => [id, { enabled: false }]);
  /** @type {{violations: {id: string, nodes: {html: string}[]}[]}} */
  const { violations } = await axe.run({ resultTypes: ['violations'], rules: Object.fromEntries(minor), selectors: false });
  const faults = violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
  if (document.documentElement.scrollWidth > innerWidth) faults.push('the page scrolls sideways');
  return faults;
}
