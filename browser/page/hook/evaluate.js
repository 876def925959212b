/**
 * Runs the agent's code in the page's own world. DevTools lifts the page's ban on eval until the first await.
 * @this {Element}
 * @param {string} code a function, or an expression or statements, which may name `element`
 * @param {boolean} withElement
 */
async function evaluate(code, withElement) {
  let source = `(${code.trim().replace(/;+$/, '')}\n)`;
  try {
    new Function(source);
  } catch {
    source = code;
  }
  const found = new Function('element', 'return eval(arguments[1])')(this, source);
  const value = await (typeof found === 'function' ? found(...(withElement ? [this] : [])) : found);
  return JSON.stringify(value, (_, part) => {
    if (part instanceof Node) return `<${part.nodeName.toLowerCase()}>`;
    return typeof part === 'bigint' || part instanceof Error || Number.isNaN(part) ? String(part) : part;
  });
}
