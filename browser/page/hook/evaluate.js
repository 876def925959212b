/**
 * Runs the agent's code in the page's own world. DevTools lifts the page's ban on eval until the first await.
 * @this {Element}
 * @param {string} code a function, an expression or statements
 * @param {boolean} withElement
 */
async function evaluate(code, withElement) {
  const global = eval;
  let source = `(${code.trim().replace(/;+$/, '')}\n)`;
  try {
    new Function(source);
  } catch {
    source = code;
  }
  const found = global(source);
  const value = await (typeof found === 'function' ? found(...(withElement ? [this] : [])) : found);
  return JSON.stringify(value, (_, part) => {
    if (part instanceof Node) return `<${part.nodeName.toLowerCase()}>`;
    return typeof part === 'bigint' || part instanceof Error || Number.isNaN(part) ? String(part) : part;
  });
}
