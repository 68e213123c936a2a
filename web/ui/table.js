// A table of any length: only the rows in sight are elements. A row is a number, such as an index.
import { sorted } from '../data/sorted.js';
import { fill, h } from './dom.js';

/** @import { Child } from './dom.js' */

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} width A grid track: '80px', 'minmax(120px, 2fr)'.
 * @property {(row: number) => Child | Child[]} cell
 * @property {(row: number) => number | string} [sortKey] Numbers sort downwards first.
 * @property {boolean} [isNumber]
 * @property {boolean} [isMinor] A narrow table leaves it out.
 * @property {string} [hint]
 */

/**
 * @typedef {object} TableOptions
 * @property {string} label
 * @property {(row: number) => void} [onSelect]
 * @property {(row: number) => void} [onOpen] By Enter or a double click.
 * @property {(sort: string) => void} [onSort] Without it, the table keeps its order to itself.
 * @property {string} [whenEmpty]
 */

const ROW_HEIGHT = 24; // As in base.css.
const MAX_HEIGHT = 8e6; // Browsers lay out nothing much taller.
const NARROW_WIDTH = 720;

export class Table {
  #head = h('div', { class: 'row head', role: 'row' });
  #body = h('div', 'rows');
  #extent = h('div', 'extent', this.#body);
  /** @type {Column[]} */
  #columns = [];
  /** @type {number[]} */
  #given = [];
  /** @type {number[]} */
  #rows = [];
  #sort = '';
  #at = -1;
  #isNarrow = false;
  /** @type {Map<number, HTMLElement>} The rows in sight, by place. */
  #drawn = new Map();
  /** @type {Column[]} */
  #shownColumns = [];
  #options;

  /** @param {TableOptions} options */
  constructor(options) {
    this.#options = options;
    /** It fills a flex column, and scrolls. */
    this.element = h('div', { class: 'table', role: 'grid', tabindex: 0, 'aria-label': options.label }, this.#head, this.#extent);
    this.element.addEventListener('scroll', () => this.#drawRows());
    this.element.addEventListener('keydown', (event) => {
      if (event.target === this.element && !event.altKey && !event.metaKey && this.onKey(event)) event.preventDefault();
    });
    new ResizeObserver(() => (this.#isNarrow === this.element.clientWidth < NARROW_WIDTH ? this.#drawRows() : this.#draw())).observe(this.element);
  }

  /**
   * @param {Column[]} columns @param {number[]} rows
   * @param {string} [sort] A column's title, after "-" for the reverse order.
   */
  show(columns, rows, sort = this.#sort) {
    const { selected } = this;
    const sortKey = columns.find(({ title }) => title === sort.replace(/^-/, ''))?.sortKey;
    [this.#columns, this.#given, this.#sort] = [columns, rows, sort];
    this.#rows = sortKey ? sorted(rows, sortKey, sort.startsWith('-')) : rows;
    this.#at = this.#rows.indexOf(selected);
    this.#draw();
  }

  /** The selected row, or -1. */
  get selected() {
    return this.#rows[this.#at] ?? -1;
  }

  /** Selects a row and brings it into sight, without telling onSelect. @param {number} row */
  select(row) {
    if (row !== this.selected) this.#moveTo(this.#rows.indexOf(row));
  }

  /** @param {KeyboardEvent} event @returns {boolean} Whether it used the key. */
  onKey({ key }) {
    if (key === 'Enter' && this.#at >= 0) {
      this.#options.onOpen?.(this.selected);
      return true;
    }
    const page = this.#rowsInSight() - 1;
    const step = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[key];
    if (!step || !this.#rows.length) return false;
    this.#choose(Math.max(0, Math.min(this.#at + step, this.#rows.length - 1)));
    return true;
  }

  /** @param {number} at */
  #choose(at) {
    this.#moveTo(at);
    this.#options.onSelect?.(this.selected);
  }

  #rowsInSight() {
    return Math.max(Math.floor(this.element.clientHeight / ROW_HEIGHT) - 1, 1);
  }

  /** How many pixels of rows go by for each that is scrolled. */
  #scale() {
    const height = this.#rows.length * ROW_HEIGHT;
    const room = this.element.clientHeight - ROW_HEIGHT;
    return height > MAX_HEIGHT ? (height - room) / (MAX_HEIGHT - room) : 1;
  }

  /** @param {number} at */
  #moveTo(at) {
    this.#at = at;
    const top = this.element.scrollTop * this.#scale();
    const wanted = Math.min(Math.max(top, (at + 2) * ROW_HEIGHT - this.element.clientHeight), at * ROW_HEIGHT);
    if (at >= 0 && wanted !== top) this.element.scrollTop = wanted / this.#scale();
    this.#drawRows();
  }

  /** @param {Column} column */
  #heading({ title, sortKey, isNumber, hint }) {
    const isSorted = this.#sort.replace(/^-/, '') === title && sortKey;
    const goesDown = Boolean(isNumber) !== this.#sort.startsWith('-');
    const onclick = () => {
      const sort = this.#sort === title ? `-${title}` : title;
      this.element.scrollTop = 0;
      this.element.focus();
      if (this.#options.onSort) this.#options.onSort(sort);
      else this.show(this.#columns, this.#given, sort);
    };
    return h('div', { class: isNumber && 'number', role: 'columnheader', title: hint, 'aria-sort': isSorted && (goesDown ? 'descending' : 'ascending') || null },
      sortKey ? h('button', { onclick }, title) : title);
  }

  #draw() {
    this.#isNarrow = this.element.clientWidth < NARROW_WIDTH;
    this.#shownColumns = this.#columns.filter(({ isMinor }) => !(isMinor && this.#isNarrow));
    this.element.style.setProperty('--columns', this.#shownColumns.map(({ width }) => width).join(' '));
    this.element.setAttribute('aria-rowcount', String(this.#rows.length));
    this.#extent.style.height = `${Math.min(this.#rows.length * ROW_HEIGHT, MAX_HEIGHT)}px`;
    fill(this.#head, this.#shownColumns.map((column) => this.#heading(column)));
    this.#drawn.clear();
    fill(this.#body, !this.#rows.length && h('p', 'empty', this.#options.whenEmpty ?? 'Nothing matches.'));
    this.#drawRows();
  }

  /** @param {number} at */
  #row(at) {
    const row = this.#rows[at];
    return h('div', { class: 'row', role: 'row', onclick: () => this.#choose(at), ondblclick: () => this.#options.onOpen?.(row) },
      this.#shownColumns.map(({ cell, isNumber }) => h('div', { class: isNumber && 'number', role: 'gridcell' }, cell(row))));
  }

  // Rows that stay in sight keep their elements, or a double click would lose its target.
  #drawRows() {
    const { scrollTop } = this.element;
    const top = scrollTop * this.#scale();
    const first = Math.max(Math.floor(top / ROW_HEIGHT), 0);
    const end = Math.min(first + this.#rowsInSight() + 2, this.#rows.length);
    for (const [at, element] of this.#drawn) {
      if (at >= first && at < end) continue;
      element.remove();
      this.#drawn.delete(at);
    }
    for (let at = first; at < end; at++) {
      const element = this.#drawn.get(at) ?? this.#row(at);
      if (!element.parentNode) this.#body.insertBefore(element, this.#body.children[at - first] ?? null);
      this.#drawn.set(at, element);
      element.setAttribute('aria-selected', String(at === this.#at));
    }
    this.#body.style.transform = `translateY(${scrollTop + first * ROW_HEIGHT - top}px)`;
  }
}
