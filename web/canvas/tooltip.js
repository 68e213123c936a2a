import { fill, h } from '../ui/dom.js';

/** @import { Child } from '../ui/dom.js' */

const GAP = 14;

export class Tooltip {
  element = h('div', { class: 'tooltip graph-tip', role: 'tooltip', hidden: true });

  /** Beside the pointer, and within the window. @param {MouseEvent} event @param {Child[] | null} content */
  show({ clientX, clientY }, content) {
    const { element } = this;
    element.hidden = !content;
    if (!content) return;
    fill(element, content);
    const { offsetWidth: width, offsetHeight: height } = element;
    element.style.left = `${Math.max(4, Math.min(clientX + GAP, innerWidth - width - 4))}px`;
    element.style.top = `${clientY + GAP + height < innerHeight ? clientY + GAP : Math.max(4, clientY - GAP - height)}px`;
  }

  hide() {
    this.element.hidden = true;
  }
}

/** @param {string} text */
export const tipTitle = (text) => h('strong', 'tip-title', text);

/** A label and its figures on each line. @param {(Child[] | false)[]} rows */
export const tipTable = (rows) =>
  h('table', {}, rows.map((cells) => cells && h('tr', {}, cells.map((cell, i) => h('td', i ? 'number' : '', cell)))));
