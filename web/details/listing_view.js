// A body's source, IR and machine code side by side. What is pointed at, or chosen, in one pane is
// marked in the others.
import { fill, h } from '../ui/dom.js';
import { count, counted } from '../ui/format.js';
import { functionLink } from '../ui/parts.js';
import { Table } from '../ui/table.js';
import { samplesByRow } from './listing_data.js';
import { margin, marginWidth } from './margin.js';
import { indexes, moment, sum } from './widgets.js';

/** @import { App } from '../app.js' */
/** @import { Column } from '../ui/table.js' */
/** @import { Arranged, Item } from './listing_data.js' */

/** @typedef {{name: string, table: Table, items: Item[]}} Pane */

const ROW_HEIGHT = 24;
const [CHARACTER_WIDTH, MOST_CHARACTERS] = [7.3, 200];

export class ListingView {
  element = h('div', 'panes');
  /** @type {Pane[]} */
  #panes = [];
  /** @type {Set<number>} Rows of machine code. */
  #chosen = new Set();
  /** @type {Set<number> | undefined} */
  #pointedAt;
  #samples = { self: new Float64Array(), calls: new Float64Array() };
  /** @type {number[]} Where jumps were followed from. */
  #trail = [];
  #hottest = 0;
  #app;
  #code;
  #onChoose;

  /** @param {App} app @param {Arranged} code @param {(row: number) => void} onChoose */
  constructor(app, code, onChoose) {
    this.#app = app;
    this.#code = code;
    this.#onChoose = onChoose;
    /** @type {[string, Item[]][]} */
    const lists = [['Source', code.source], ['IR', code.notes], ['Machine code', code.machine]];
    for (const [name, items] of lists) if (items.length) this.#addPane(name, items);
    this.element.classList.toggle('textless', !code.source.some(({ kind, text }) => kind === 'line' && text));
    fill(this.element, this.#panes.map(({ table }) => table.element));
  }

  get #machine() {
    return this.#panes[this.#panes.length - 1];
  }

  /** @param {string} name @param {Item[]} items */
  #addPane(name, items) {
    const table = new Table({ label: name, onSelect: (at) => this.#choose(pane, at), onOpen: (at) => this.#open(pane, at) });
    const pane = { name, table, items };
    table.element.addEventListener('mouseover', ({ target }) => {
      const cell = /** @type {Element} */ (target).closest('.row')?.querySelector('[data-at]');
      this.#pointedAt = cell ? new Set(items[Number(cell.getAttribute('data-at'))].rows) : undefined;
      this.#mark();
    });
    table.element.addEventListener('mouseleave', () => {
      this.#pointedAt = undefined;
      this.#mark();
    });
    this.#panes.push(pane);
  }

  /** @param {Item} item */
  #isLinked({ rows }) {
    const linked = this.#pointedAt ?? this.#chosen;
    return rows.some((row) => linked.has(row));
  }

  #mark() {
    for (const { table, items } of this.#panes)
      for (const cell of table.element.querySelectorAll('[data-at]'))
        cell.classList.toggle('linked', this.#isLinked(items[Number(cell.getAttribute('data-at'))]));
  }

  /** @param {number} row */
  #heat(row) {
    return this.#samples.self[row] + this.#samples.calls[row];
  }

  /** Selects in a pane what stands most nearly for a row. @param {Pane} pane @param {number} row */
  #reveal({ table, items }, row) {
    const own = items.findIndex(({ kind, rows, ownRows = rows }) => kind !== 'event' && ownRows.includes(row));
    const { scrollTop, clientHeight } = table.element;
    const top = own * ROW_HEIGHT;
    if (own >= 0 && (top < scrollTop || top > scrollTop + clientHeight - 2 * ROW_HEIGHT)) table.element.scrollTop = top - clientHeight / 3;
    table.select(own);
  }

  /** @param {Pane} from @param {number} at */
  #choose(from, at) {
    const { rows } = from.items[at];
    this.#chosen = new Set(rows);
    this.#pointedAt = undefined;
    if (rows.length) {
      const row = rows.reduce((best, other) => (this.#heat(other) > this.#heat(best) ? other : best));
      for (const pane of this.#panes) if (pane !== from) this.#reveal(pane, row);
      this.#onChoose(row);
    }
    this.#mark();
  }

  /** Chooses a row of machine code in every pane. @param {number} row */
  show(row) {
    this.#chosen = new Set([row]);
    this.#pointedAt = undefined;
    for (const pane of this.#panes) this.#reveal(pane, row);
    this.#mark();
  }

  /** @param {number} row */
  #goTo(row) {
    this.show(row);
    this.#onChoose(row);
  }

  /** @param {number} row */
  #follow(row) {
    const [target, callee] = [this.#code.jumps.get(row), this.#code.callees.get(row)];
    if (target !== undefined) {
      this.#trail.push(row);
      this.#goTo(target);
    } else if (callee !== undefined) {
      this.#app.openFunction(callee);
    }
  }

  /** @param {Pane} pane @param {number} at */
  #open(pane, at) {
    if (pane === this.#machine) this.#follow(pane.items[at].rows[0]);
    else this.#machine.table.element.focus();
  }

  /** Rows with samples, the hottest first. */
  get hotRows() {
    const { self } = this.#samples;
    return indexes(self).filter((row) => this.#heat(row)).sort((a, b) => self[b] - self[a] || this.#heat(b) - this.#heat(a));
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const focused = this.#panes.findIndex(({ table }) => table.element.contains(document.activeElement));
    const at = focused < 0 ? this.#panes.length - 1 : focused;
    const sideways = { ArrowLeft: -1, h: -1, ArrowRight: 1, l: 1 }[event.key];
    const step = { n: 1, N: -1 }[event.key];
    if (sideways) {
      this.#panes[Math.max(0, Math.min(at + sideways, this.#panes.length - 1))].table.element.focus();
    } else if (step) {
      const { hotRows } = this;
      const now = hotRows.indexOf(this.#machine.items[this.#machine.table.selected]?.rows[0]);
      this.#machine.table.element.focus();
      if (hotRows.length) this.#goTo(hotRows[now < 0 ? 0 : (now + step + hotRows.length) % hotRows.length]);
    } else if (event.key === 'Backspace' && this.#trail.length) {
      this.#goTo(this.#trail.pop() ?? 0);
    } else {
      if (!this.#panes[at].table.onKey(event)) return false;
      this.#panes[at].table.element.focus();
    }
    return true;
  }

  /** @param {string} title @param {string} hint @param {Item[]} items @param {(item: Item) => number} of @returns {Column[]} */
  #sampleColumn(title, hint, items, of) {
    const values = items.map((item) => (item.kind === 'event' || item.kind === 'was' ? 0 : of(item)));
    const most = values.reduce((a, b) => Math.max(a, b), title === 'Self' ? this.#hottest : 0);
    const cell = (/** @type {number} */ at) => values[at] > 0 &&
      h('span', { class: `meter ${title.toLowerCase()}`, style: { '--share': `${(100 * values[at]) / most}%` } }, count(values[at]));
    return values.some(Boolean) ? [{ title, hint, width: `${Math.max(count(most).length * 8 + 20, 52)}px`, isNumber: true, cell }] : [];
  }

  /** @param {Item[]} items */
  #sampleColumns(items) {
    const { self } = this.#samples;
    const own = (/** @type {Item} */ { rows, ownRows = rows }) => sum(ownRows.map((row) => self[row]));
    const all = (/** @type {Item} */ { kind, rows, ownRows = rows }) => sum((kind === 'line' ? rows : ownRows).map((row) => this.#heat(row)));
    return [
      ...this.#sampleColumn('Self', 'Samples in these instructions', items, own),
      ...this.#sampleColumn('Calls', 'Samples in what is called or inlined here, and in the kernel', items, (item) => all(item) - own(item)),
    ];
  }

  /** @param {number} row */
  #addressOf(row) {
    return `+${this.#code.offsets[row].toString(16)}`;
  }

  /** @param {number} row */
  #comment(row) {
    const { jumps, loopEnds, callees, targets } = this.#code;
    const [to, callee, target] = [jumps.get(row), callees.get(row), targets.get(row)];
    if (to !== undefined) {
      const onclick = (/** @type {Event} */ event) => {
        event.stopPropagation();
        this.#follow(row);
      };
      return [h('button', { class: 'jump', tabindex: -1, onclick }, `${loopEnds.has(row) ? 'loop ' : ''}to ${this.#addressOf(to)}`)];
    }
    const isSame = callee !== undefined && [target, `[${target}]`].includes(this.#app.profile.functions.name[callee]);
    return [!isSame && target, callee !== undefined && !isSame && `${target ? ', ' : ''}reached `, callee !== undefined && functionLink(this.#app, callee)];
  }

  /** @param {Item} item @param {number} at */
  #textCell(item, at) {
    const { kind, text, label = '', rows: [row] } = item;
    const classes = `text ${kind}${item.followsGap ? ' after-gap' : ''}${this.#isLinked(item) ? ' linked' : ''}`;
    const cell = h('span', { class: classes, 'data-at': at, title: kind === 'heading' ? label : text.trim() });
    const changedNs = this.#code.changedNs.get(row);
    if (kind === 'heading') fill(cell, text && `${text} (inlined)  `, h('span', 'faint', label.slice(label.lastIndexOf('/') + 1)));
    else if (kind === 'was') fill(cell, `was ${text}`, h('span', 'comment', [label, changedNs && `changed by ${moment(changedNs)}`].filter(Boolean).join(', ')));
    else if (kind !== 'instruction') fill(cell, text);
    else fill(cell, h('b', { class: changedNs !== undefined && 'patched' }, text.split(' ', 1)), text.replace(/^\S+/, ''), h('span', 'comment', this.#comment(row)));
    return cell;
  }

  /** @param {Item[]} items @returns {Column[]} */
  #machineColumns(items) {
    const { arrows, bytes, offsets, listing } = this.#code;
    const ofInstruction = (/** @type {(row: number) => Node} */ cell) => (/** @type {number} */ at) => items[at].kind === 'instruction' && cell(items[at].rows[0]);
    const address = (/** @type {number} */ row) => `0x${(BigInt(listing.address ?? 0) + BigInt(offsets[row])).toString(16)}`;
    /** @type {Partial<Record<Item['kind'], 'above' | 'below'>>} */
    const beside = { event: 'above', was: 'below' };
    return [
      { title: 'Offset', width: '60px', isNumber: true, cell: ofInstruction((row) => h('span', { class: 'faint', title: address(row) }, this.#addressOf(row))) },
      ...(this.#app.get('bytes') ? [{ title: 'Bytes', width: '160px', cell: ofInstruction((row) => h('span', { class: 'name faint', title: bytes[row] }, bytes[row])) }] : []),
      { title: '', width: `${marginWidth(arrows[0]) + 8}px`, cell: (at) => margin(arrows[items[at].rows[0]], beside[items[at].kind]) },
    ];
  }

  /** @param {{self: Float64Array, calls: Float64Array}} [sites] Under a filter. */
  update(sites) {
    this.#samples = samplesByRow(this.#code, sites);
    this.#hottest = this.#samples.self.reduce((a, b) => Math.max(a, b), 0);
    for (const pane of this.#panes) {
      const { name, table, items } = pane;
      /** @type {Column} */
      const lines = { title: 'Line', width: '52px', isNumber: true, cell: (at) => items[at].kind === 'line' && h('span', 'faint', items[at].label) };
      const title = pane === this.#machine ? `${name}, ${counted(this.#code.count, 'row')}` : name;
      const widest = Math.min(items.reduce((most, { text }) => Math.max(most, text.length), title.length), MOST_CHARACTERS);
      table.show([
        ...this.#sampleColumns(items),
        ...(pane === this.#machine ? this.#machineColumns(items) : name === 'Source' ? [lines] : []),
        { title, width: `minmax(${CHARACTER_WIDTH * widest + 16}px, 1fr)`, cell: (at) => this.#textCell(items[at], at) },
      ], indexes(items));
    }
  }
}
