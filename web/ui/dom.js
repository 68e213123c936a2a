/** @typedef {Node | string | false | null | undefined} Child */

/**
 * Makes an element: h('td', 'number', '12'), or h('a', {class: 'x', href, onclick}, ...children).
 * Strings become text, never markup. The page's policy forbids innerHTML and style attributes, so
 * `style` is an object of CSS properties.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, unknown>} [attributes] A string is the class.
 * @param {(Child | Child[])[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === 'string' ? { class: attributes } : attributes)) {
    if (typeof value === 'function') element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    else if (name === 'style') for (const [key, text] of Object.entries(Object(value))) element.style.setProperty(key, text);
    else if (value !== false && value !== null && value !== undefined) element.setAttribute(name, value === true ? '' : String(value));
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/** Replaces an element's children. @param {Element} element @param {(Child | Child[])[]} children */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat()) if (child) element.append(child);
}
