import { branchDown, branchUp } from '../data/branches.js';
import { foldBelow, newFold, outline, pathOf } from '../data/outline.js';
import { searchPaths } from '../data/search.js';
import { h } from '../ui/dom.js';
import { amountWithUnit, percent } from '../ui/format.js';
import { swatch } from '../ui/parts.js';
import { Table } from '../ui/table.js';
import { TABLE_KEYS, nameCell, placeColumn, weightColumn } from './function_columns.js';

/** @import { App, View } from '../app.js' */
/** @import { Branch } from '../data/branches.js' */
/** @import { Fold, OutlineRow } from '../data/outline.js' */
/** @import { Weights } from '../data/weights.js' */

const INDENT_PX = 13;
const INDENTS_BEFORE_WRAPPING = 30;
// A row opens by itself if it has this share of the weight,
const HOT_SHARE = 0.2;
// or this share of what a search found, on the way to the match.
const FOUND_SHARE = 0.01;
// "Open all" leaves what has less than this share of the row.
const OPEN_ALL_SHARE = 0.002;

class CallTree {
  #table = new Table({
    label: 'Call tree',
    whenEmpty: 'No path matches the search and the filters.',
    onSelect: (at) => this.#choose(this.#rows[at]),
    onOpen: (at) => this.#app.openFunction(this.#rows[at].branch.func),
  });
  #invert = h('button', { title: 'Start from the functions that run, and go to their callers (i)', onclick: () => this.#switchDirection() }, 'Invert');
  #summary = h('span', 'faint');
  #folds = newFold();
  /** @type {OutlineRow[]} */
  #rows = [];
  /** @type {{weights: Weights, query: string, isInverted: boolean, top: Branch, steps: Uint8Array[]} | undefined} */
  #tree;
  #shownPath = '';
  #app;

  /** @param {HTMLElement} element @param {App} app */
  constructor(element, app) {
    this.#app = app;
    element.append(h('div', 'toolbar', this.#invert, this.#summary), this.#table.element);
  }

  update() {
    const { weights } = this.#app;
    const query = this.#app.get('q').trim();
    const isInverted = Boolean(this.#app.get('invert'));
    const isAnother = query !== this.#tree?.query || isInverted !== this.#tree.isInverted;
    if (isAnother) this.#folds = newFold();
    if (isAnother || weights !== this.#tree?.weights) this.#build(weights, query, isInverted);
    else if (this.#app.get('path') === this.#shownPath) return;
    this.#draw();
    if (isAnother && query && this.#table.selected < 0) this.#table.select(this.#nextMatch(-1));
  }

  /** @param {Weights} weights @param {string} query @param {boolean} isInverted */
  #build(weights, query, isInverted) {
    const search = query ? searchPaths(weights.profile, query) : null;
    const found = search ? weights.narrowed(search.isOnPath) : weights;
    const steps = search?.steps ?? [];
    this.#tree = { weights, query, isInverted, top: isInverted ? branchUp(found) : branchDown(found), steps: isInverted ? steps.reverse() : steps };
    this.#invert.setAttribute('aria-pressed', String(isInverted));
    this.#summary.textContent = search
      ? `${amountWithUnit(weights.filter.metric, found.sum)} on these paths, ${percent(found.sum, weights.sum)} of all`
      : isInverted ? 'Below each function are its callers.' : '↳ marks the only callee of the row above.';
  }

  /** Lists the rows anew, with the one in the URL in sight. */
  #draw() {
    if (!this.#tree) return;
    const { weights, top, steps, isInverted } = this.#tree;
    this.#shownPath = this.#app.get('path');
    const path = (this.#shownPath.match(/\d+/g) ?? []).map(Number);
    let chosen = this.#folds;
    for (const func of path) [chosen.isOpen, chosen] = [true, foldBelow(chosen, func)];
    const rows = outline(top, this.#folds, steps, ({ branch, stepsTaken }) =>
      !isInverted && (steps.length ? stepsTaken < steps.length && branch.total >= FOUND_SHARE * top.total : branch.total >= HOT_SHARE * top.total));
    this.#rows = rows;
    const unsorted = { sortKey: undefined };
    this.#table.show([
      { ...weightColumn(weights, 'Total', (at) => rows[at].branch.total), ...unsorted },
      { ...weightColumn(weights, 'Self', (at) => rows[at].branch.self), ...unsorted, isMinor: true },
      { title: 'Function', width: 'minmax(200px, 5fr)', cell: (at) => this.#cell(rows[at]) },
      { ...placeColumn(weights.profile, (at) => rows[at].branch.func), ...unsorted },
    ], rows.map((_, at) => at));
    this.#table.select(path.length ? rows.findIndex(({ fold }) => fold === chosen) : -1);
  }

  /** @param {OutlineRow} row */
  #cell(row) {
    const { profile } = this.#app;
    const { branch, indent, isOpen, isOnlyChild } = row;
    const levels = indent % INDENTS_BEFORE_WRAPPING;
    const isLeaf = this.#isLeaf(row);
    const name = nameCell(profile, branch.func);
    name.classList.toggle('found', this.#tree?.steps.some((step) => step[branch.func]));
    /** @param {Event} event */
    const onclick = (event) => {
      event.stopPropagation();
      this.#setOpen(row, !isOpen);
    };
    return [
      h('span', { class: 'indent faint', style: { width: `min(${levels * INDENT_PX}px, 60%)` } }),
      indent > levels && h('span', { class: 'badge', title: 'Levels of indentation that are left out' }, `+${indent - levels}`),
      h('span', { class: 'twisty faint', 'data-open': !isLeaf && String(isOpen), onclick: !isLeaf && onclick, ondblclick: (/** @type {Event} */ event) => event.stopPropagation() }),
      isOnlyChild && h('span', 'faint', '↳'),
      swatch(profile.tiers[profile.stacks.tier[branch.stack]]),
      name,
      profile.stacks.isInlined[branch.stack] > 0 && h('span', 'badge', 'inlined'),
    ];
  }

  /** @param {OutlineRow} row */
  #isLeaf({ branch }) {
    return this.#tree?.isInverted ? !branch.children().length : branch.self === branch.total;
  }

  /** @param {OutlineRow} row */
  #choose(row) {
    this.#shownPath = pathOf(row).join('.');
    this.#app.set({ path: this.#shownPath, fn: row.branch.func }, { replace: true });
  }

  /** @param {OutlineRow} row @param {boolean} isOpen */
  #setOpen(row, isOpen, isDeep = false) {
    /** @type {[Branch, Fold][]} */
    const waiting = [[row.branch, pathOf(row).reduce(foldBelow, this.#folds)]];
    for (const [branch, fold] of waiting) {
      fold.isOpen = isOpen;
      for (const child of isDeep ? branch.children() : [])
        if (child.total >= OPEN_ALL_SHARE * row.branch.total) waiting.push([child, foldBelow(fold, child.func)]);
    }
    this.#choose(row);
    this.#draw();
  }

  #switchDirection() {
    this.#app.set({ invert: this.#tree?.isInverted ? null : 1, path: null });
  }

  /** The next row, after a place and going round, at which the search is complete; or -1. @param {number} after */
  #nextMatch(after) {
    const needed = this.#tree?.steps.length;
    const isMatch = (/** @type {OutlineRow} */ row) => row.stepsTaken === needed && (row.parent?.stepsTaken ?? 0) < needed;
    const next = this.#rows.findIndex((row, at) => at > after && isMatch(row));
    return next >= 0 ? next : this.#rows.findIndex(isMatch);
  }

  /** @param {number} at */
  #moveTo(at) {
    if (!this.#rows[at]) return;
    this.#table.select(at);
    this.#choose(this.#rows[at]);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const at = this.#table.selected;
    const row = this.#rows[at];
    const key = { l: 'ArrowRight', h: 'ArrowLeft' }[event.key] ?? event.key;
    if (key === 'i') this.#switchDirection();
    else if (key === 'n') this.#moveTo(this.#nextMatch(at));
    else if (row && key === '*') this.#setOpen(row, true, true);
    else if (row && key === 'ArrowRight' && !row.isOpen) this.#setOpen(row, true);
    else if (row && key === 'ArrowRight') this.#moveTo(this.#isLeaf(row) ? at : at + 1);
    else if (row && key === 'ArrowLeft' && row.isOpen && !this.#isLeaf(row)) this.#setOpen(row, false);
    else if (row && key === 'ArrowLeft') this.#moveTo(row.parent ? this.#rows.indexOf(row.parent) : at);
    else return this.#table.onKey(event);
    return true;
  }
}

/** @type {View} */
export const callTree = {
  id: 'tree',
  title: 'Call tree',
  searchHint: 'Name, or path: main > parse',
  keys: [...TABLE_KEYS, ['← → h l', 'Close or open a row'], ['*', 'Open all below it'], ['n', 'Next match'], ['i', 'Invert']],
  isAvailable: ({ profile }) => profile.facts.metrics.length > 0,
  *prepare({ weights }) {
    yield branchUp(weights).children();
  },
  mount: (element, app) => new CallTree(element, app),
};
