// Zoom and search for a flame graph in SVG. Names are only ever read and set as text.
(() => {
  const SVG = 'http://www.w3.org/2000/svg';
  const COLUMN_WIDTH = 6.7, LABEL_PADDING = 3, FEWEST_LABEL_COLUMNS = 3, SEARCH_WIDTH = 240;
  const HINT = 'Click to zoom, / to search, Esc to reset';

  /**
   * @typedef {object} Box
   * @property {Element} group
   * @property {Element} rect
   * @property {Element | null} label
   * @property {string} name
   * @property {number} start
   * @property {number} amount
   * @property {number} y
   */

  /**
   * @param {Element} element
   * @param {Record<string, string | number>} attributes
   */
  function set(element, attributes) {
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
    return element;
  }

  /**
   * @param {Element} parent
   * @param {string} tag
   * @param {Record<string, string | number>} attributes
   */
  function add(parent, tag, attributes) {
    return parent.appendChild(set(document.createElementNS(SVG, tag), attributes));
  }

  /**
   * @param {Element} group
   * @returns {Box}
   */
  function readBox(group) {
    const [title, rect, label] = Array.from(group.children);
    const [firstLine] = (title.textContent ?? '').split('\n');
    return {
      group,
      rect,
      label: label ?? null,
      name: firstLine.slice(0, firstLine.lastIndexOf(' (')),
      start: Number(group.getAttribute('data-start')),
      amount: Number(group.getAttribute('data-amount')),
      y: Number(rect.getAttribute('y')),
    };
  }

  const root = document.documentElement;
  const boxes = Array.from(document.querySelectorAll('#boxes > g'), readBox);
  // Inside another page, the picture stays as it is.
  if (root.namespaceURI !== SVG || !boxes.length) return;
  const [all] = boxes;
  const margin = Number(all.rect.getAttribute('x'));
  const baseline = Number(all.label?.getAttribute('y')) - all.y;
  const status = add(root, 'text', { id: 'status', class: 'note', y: 47, 'text-anchor': 'end' });
  const field = add(root, 'foreignObject', { y: 8, width: SEARCH_WIDTH, height: 28 });
  const input = /** @type {HTMLInputElement} */ (
    field.appendChild(document.createElementNS('http://www.w3.org/1999/xhtml', 'input'))
  );
  let zoomed = all;

  /**
   * @param {Box} box
   * @param {number} x
   * @param {number} width
   */
  function place(box, x, width) {
    set(box.rect, { x, width });
    box.group.classList.toggle('thin', width < 2);
    const columns = Math.floor((width - 2 * LABEL_PADDING) / COLUMN_WIDTH);
    if (columns < FEWEST_LABEL_COLUMNS) {
      box.label?.remove();
      box.label = null;
      return;
    }
    box.label ??= add(box.group, 'text', { y: box.y + baseline });
    // Characters of East Asian scripts take two columns.
    const fitted = [];
    let used = 0;
    for (const character of box.name) {
      used += character >= '\u2e80' ? 2 : 1;
      if (used > columns) {
        fitted[fitted.length - 1] = '…';
        break;
      }
      fitted.push(character);
    }
    set(box.label, { x: x + LABEL_PADDING }).textContent = fitted.join('');
  }

  function draw() {
    const right = Math.max(root.getBoundingClientRect().width, 600) - margin;
    const scale = (right - margin) / zoomed.amount;
    for (const box of boxes) {
      const isShown =
        box.start < zoomed.start + zoomed.amount && box.start + box.amount > zoomed.start;
      const isAbove = box.y < zoomed.y;
      box.group.classList.toggle('hidden', !isShown);
      box.group.classList.toggle('above', isAbove);
      if (isShown && isAbove) place(box, margin, right - margin);
      else if (isShown) place(box, margin + (box.start - zoomed.start) * scale, box.amount * scale);
    }
    set(field, { x: right - SEARCH_WIDTH });
    set(status, { x: right });
  }

  /**
   * A name matches if it holds the text, or fits it as a regular expression.
   * @param {string} text
   * @returns {(name: string) => boolean}
   */
  function matcher(text) {
    const holds = (/** @type {string} */ name) => name.toLowerCase().includes(text.toLowerCase());
    try {
      const pattern = new RegExp(text, 'i');
      return (name) => holds(name) || pattern.test(name);
    } catch {
      return holds;
    }
  }

  function search() {
    const matches = matcher(input.value);
    let amount = 0, countedUntil = 0;
    for (const box of boxes) {
      const isMatch = input.value !== '' && box !== all && matches(box.name);
      box.group.classList.toggle('match', isMatch);
      // A box comes before those below it, which must not count again.
      if (isMatch && box.start >= countedUntil) {
        amount += box.amount;
        countedUntil = box.start + box.amount;
      }
    }
    root.classList.toggle('searching', input.value !== '');
    const share = `${((100 * amount) / all.amount).toFixed(1)}% matched`;
    status.textContent = input.value === '' ? HINT : amount ? share : 'No match';
  }

  root.addEventListener('click', ({ target }) => {
    const box = boxes.find(({ rect }) => rect === target);
    if (!box) return;
    zoomed = box;
    draw();
  });
  window.addEventListener('keydown', (event) => {
    if (event.key === 'Escape') {
      if (input.value === '') zoomed = all;
      input.value = '';
      input.blur();
      search();
      draw();
    } else if (event.key === '/' && event.target !== input) {
      event.preventDefault();
      input.focus();
    }
  });
  window.addEventListener('resize', draw);
  input.addEventListener('input', search);

  set(input, {
    placeholder: 'Search',
    'aria-label': 'Search',
    style: 'box-sizing:border-box;width:100%;height:26px;padding:0 8px;font:13px system-ui;' +
      'border:1px solid #afb8c1;border-radius:5px;outline-offset:-1px',
  });
  root.removeAttribute('viewBox');
  set(root, { width: '100%', class: 'live' });
  search();
  draw();
})();
