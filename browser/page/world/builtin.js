// A form's fields hide its properties and methods of the same name, as <input name=matches> does, and a page's
// named images and forms hide its document's. Reach any element that may be a form through dom().

/** @type {ProxyHandler<Node>} */
const FROM_PROTOTYPE = {
  get(node, key) {
    const value = Reflect.get(getPrototypeOf(node), key, node);
    return typeof value === 'function' ? value.bind(node) : value;
  },
};

/**
 * Gives a view of a node that has only its built-in members. It cannot stand for the node as an argument.
 * @template {Node} T
 * @param {T} node
 * @returns {T}
 */
function builtIn(node) {
  return /** @type {T} */ (new Proxy(node, FROM_PROTOTYPE));
}

// A reading calls dom() a dozen times for each element, and instanceof is several times slower.
const FORM_PROTOTYPE = HTMLFormElement.prototype, { getPrototypeOf } = Object;

/**
 * @template {Node} T
 * @param {T} node
 */
function dom(node) {
  return getPrototypeOf(node) === FORM_PROTOTYPE ? builtIn(node) : node;
}
