// The flame graph. Its own state is `zoom`, the frame that fills the width, and `at`, the cursor.
import { Surface } from '../canvas/surface.js';
import { Tooltip } from '../canvas/tooltip.js';
import { matchingFunctions } from '../data/search.js';
import { StackIndex } from '../data/stack_index.js';
import { oncePer } from '../data/weights.js';
import { fill, h } from '../ui/dom.js';
import { amountWithUnit, percent } from '../ui/format.js';
import { emptyNote } from '../ui/parts.js';
import { Entries } from './flame_entries.js';
import { Guesses } from './flame_guesses.js';
import { FlameLayout } from './flame_layout.js';
import { MARGIN, paintFlames, ROW_HEIGHT } from './flame_paint.js';
import { FlameTree, Matches } from './flame_tree.js';
import { breadcrumbs, chosenLine, frameTip, hasPage, legend } from './flame_words.js';

/** @import { App, View } from '../app.js' */
/** @import { Profile } from '../data/profile.js' */
/** @import { Weights } from '../data/weights.js' */
/** @import { Box } from './flame_layout.js' */
/** @import { Extras, FlameNode } from './flame_tree.js' */

const loadExtras = oncePer(async (/** @type {Profile} */ profile) => ({
  guesses: profile.has('guesses') ? new Guesses(profile, StackIndex.of(profile), await profile.section('guesses')) : null,
  entries: profile.has('entries') ? new Entries(await profile.section('entries')) : null,
}));

/** @type {(weights: Weights) => FlameTree[]} */
const treesOf = oncePer(() => []);

/** @param {Weights} weights @param {Extras} extras @param {boolean} isInverted */
const treeOf = (weights, extras, isInverted) =>
  (treesOf(weights)[Number(isInverted)] ??= new FlameTree(StackIndex.of(weights.profile), weights, extras, isInverted));

class FlameGraph {
  #surface = new Surface('Flame graph');
  #tooltip = new Tooltip();
  #extent = h('div', 'extent', h('div', 'still', this.#surface.canvas));
  #empty = emptyNote('The filter keeps nothing. Press x to clear it.');
  #scroller = h('div', { class: 'graph', tabindex: -1 }, this.#extent, this.#empty);
  #crumbs = h('nav', { class: 'flame-crumbs', 'aria-label': 'Zoom' });
  #matched = h('span', { class: 'flame-matched', role: 'status' });
  #invert = h('button', { title: 'Start from the innermost frames (i)', onclick: () => this.#toggleInversion() }, 'Invert');
  #chosen = h('div', { class: 'flame-chosen', role: 'status' });
  #legend = h('div', 'graph-key');
  #search = { text: '', funcs: new Uint8Array() };
  /** @type {Matches | null} */
  #matches = null;
  /** @type {Box | null} */
  #cursor = null;
  /** @type {FlameNode | undefined} What a double click is on, since its first click moves it. */
  #clicked;
  #app;
  #extras;
  #layout;

  /** @param {HTMLElement} element @param {App} app @param {Extras} extras */
  constructor(element, app, extras) {
    this.#app = app;
    this.#extras = extras;
    const tree = this.#currentTree();
    this.#layout = new FlameLayout(tree, tree.top, 0);
    element.append(
      h('div', 'toolbar flame-bar', this.#crumbs, this.#matched, this.#invert),
      this.#scroller,
      h('div', 'graph-bar', this.#legend, this.#chosen),
      this.#tooltip.element);
    const { canvas } = this.#surface;
    this.#scroller.addEventListener('scroll', () => this.#paint());
    canvas.addEventListener('mousemove', (event) => this.#hover(event));
    canvas.addEventListener('mouseleave', () => this.#tooltip.hide());
    canvas.addEventListener('click', (event) => this.#click(event));
  }

  #currentTree() {
    return treeOf(this.#app.weights, this.#extras, Boolean(this.#app.get('invert')));
  }

  update() {
    const app = this.#app;
    const old = this.#layout;
    const tree = this.#currentTree();
    const root = tree.find(app.get('zoom'));
    const width = this.#scroller.clientWidth - 2 * MARGIN;
    if (root !== old.root.node || width !== old.root.width) this.#layout = new FlameLayout(tree, root, width);
    if (root.depth !== old.root.node.depth || tree.isInverted !== old.tree.isInverted) this.#scroller.scrollTop = 0;
    this.#updateMatches(tree !== old.tree);
    if (!old.root.width || tree.tiers.length !== old.tree.tiers.length) fill(this.#legend, legend(app, Boolean(tree.calls)));

    const cursor = app.get('at') ? this.#layout.boxOf(tree.find(app.get('at'))) : null;
    const hasMoved = cursor?.node !== this.#cursor?.node;
    this.#cursor = cursor;
    fill(this.#chosen, cursor && chosenLine(app, tree, cursor.node));
    fill(this.#crumbs, breadcrumbs(app, tree, root));
    this.#invert.setAttribute('aria-pressed', String(tree.isInverted));
    this.#empty.hidden = root.total > 0;
    if (cursor && hasMoved) this.#reveal(cursor);
    this.#paint();
  }

  /** @param {boolean} isNewTree */
  #updateMatches(isNewTree) {
    const { tree } = this.#layout;
    const text = this.#app.get('q').trim();
    if (text === this.#search.text && !isNewTree) return;
    if (text && text !== this.#search.text) this.#search.funcs = matchingFunctions(this.#app.profile, text);
    this.#search.text = text;
    this.#matches = text ? new Matches(tree, this.#search.funcs) : null;
    const total = this.#matches?.total;
    this.#matched.textContent = total
      ? `Matched ${percent(total, tree.top.total)} · ${amountWithUnit(tree.weights.filter.metric, total)}`
      : text && 'No match';
  }

  #fitExtent() {
    this.#extent.style.height = `${this.#layout.rows.length * ROW_HEIGHT + 2 * MARGIN}px`;
  }

  /** @param {Box} box */
  #reveal({ row }) {
    this.#fitExtent();
    const { scrollTop, clientHeight } = this.#scroller;
    this.#scroller.scrollTop = Math.max(Math.min(scrollTop, row * ROW_HEIGHT), (row + 1) * ROW_HEIGHT + 2 * MARGIN - clientHeight);
  }

  #paint() {
    const layout = this.#layout;
    this.#layout.reach(Math.ceil((this.#scroller.scrollTop + this.#scroller.clientHeight) / ROW_HEIGHT) + 1);
    this.#fitExtent();
    const { scrollTop, clientWidth, clientHeight } = this.#scroller;
    this.#tooltip.hide();
    this.#surface.begin(clientWidth, clientHeight);
    if (layout.root.node.total) paintFlames(this.#surface, this.#app.profile, { layout, matches: this.#matches, cursor: this.#cursor, scrollTop });
  }

  /** @param {MouseEvent} event */
  #boxUnder(event) {
    const { x, y } = this.#surface.pointOf(event);
    return this.#layout.boxAt(Math.floor((y + this.#scroller.scrollTop - MARGIN) / ROW_HEIGHT), x - MARGIN);
  }

  /** @param {MouseEvent} event */
  #hover(event) {
    const box = this.#boxUnder(event);
    this.#surface.canvas.style.cursor = box ? 'pointer' : '';
    this.#tooltip.show(event, box && frameTip(this.#app, this.#layout.tree, box.node));
  }

  /** @param {MouseEvent} event */
  #click(event) {
    if (event.detail === 2) return this.#open(this.#clicked);
    const box = this.#boxUnder(event);
    this.#clicked = box?.node;
    if (box) this.#zoom(box.above ? box.node : (box.node.parent ?? box.node), box.node);
  }

  /** @param {FlameNode | undefined} node */
  #open(node) {
    if (node && hasPage(this.#app, node)) this.#app.openFunction(node.func);
  }

  /** @param {FlameNode} node */
  #choice(node) {
    return { at: this.#layout.tree.keyOf(node) || 'top', ...(hasPage(this.#app, node) && { fn: node.func }) };
  }

  /** @param {FlameNode} root @param {FlameNode} chosen */
  #zoom(root, chosen) {
    this.#app.set({ zoom: this.#layout.tree.keyOf(root), ...this.#choice(chosen) });
  }

  #toggleInversion() {
    this.#app.set({ invert: this.#layout.tree.isInverted ? null : 1, zoom: null, at: null });
  }

  /** Down through the widest children, or up if `rows` is negative. @param {Box} box @param {number} rows */
  #stepFrom(box, rows) {
    this.#layout.reach(box.row + rows);
    for (; rows > 0 && box.below.length; rows--) [box] = box.below;
    for (; rows < 0 && box.above; rows++) box = box.above;
    return box;
  }

  /** Matches come widest first. @param {number} step */
  #nextMatch(step) {
    this.#layout.reach(Infinity);
    const found = this.#layout.rows.flat().filter(({ node }) => this.#matches?.funcs[node.func]).sort((a, b) => b.width - a.width);
    const at = found.findIndex((box) => box === this.#cursor);
    return found.at(at < 0 ? Math.min(step, 0) : (at + step) % found.length);
  }

  /** @param {KeyboardEvent} event */
  onKey({ key, target }) {
    const { root, rows, tree } = this.#layout;
    const box = this.#cursor ?? root;
    const page = Math.floor(this.#scroller.clientHeight / ROW_HEIGHT) - 1;
    /** @param {Box | undefined} to */
    const go = (to) => to && this.#app.set(this.#choice(to.node), { replace: true });
    /** @type {Record<string, (() => unknown) | undefined>} */
    const actions = {
      ArrowLeft: () => go(rows[box.row][box.column - 1]),
      ArrowRight: () => go(rows[box.row][box.column + 1]),
      ArrowUp: () => go(this.#stepFrom(box, -1)),
      ArrowDown: () => go(this.#stepFrom(box, 1)),
      PageUp: () => go(this.#stepFrom(box, -page)),
      PageDown: () => go(this.#stepFrom(box, page)),
      Home: () => go(root),
      End: () => go(this.#stepFrom(box, Infinity)),
      Enter: () => (target instanceof HTMLInputElement ? go(this.#nextMatch(1)) : this.#zoom(box.node, box.node)),
      Backspace: () => this.#zoom(root.node.parent ?? root.node, box.node),
      0: () => this.#zoom(tree.top, box.node),
      n: () => go(this.#nextMatch(1)),
      N: () => go(this.#nextMatch(-1)),
      i: () => this.#toggleInversion(),
      o: () => this.#open(box.node),
    };
    actions[key]?.();
    return key in actions;
  }
}

/** @type {View} */
export const flame = {
  id: 'flame',
  title: 'Flame graph',
  searchHint: 'Highlight functions',
  keys: [
    ['← → ↑ ↓', 'Move from frame to frame'],
    ['PgUp PgDn Home End', 'Move further up or down'],
    ['Enter', 'Zoom in on the frame'],
    ['Backspace 0', 'Zoom out by one frame, or all the way'],
    ['n N', 'Next or previous match'],
    ['i', 'Invert'],
    ['o', "Open the function's page"],
  ],
  isAvailable: ({ profile }) => profile.facts.metrics.length > 0,
  async *prepare({ profile, weights }) {
    const extras = await loadExtras(profile);
    for (const isInverted of [false, true]) {
      const tree = treeOf(weights, extras, isInverted);
      yield tree;
      if (weights.sum) yield new FlameLayout(tree, tree.top, innerWidth).reach(1);
    }
  },
  mount: async (element, app) => new FlameGraph(element, app, await loadExtras(app.profile)),
};
