// What is written around a flame graph.
import { tierKey } from '../canvas/tier_key.js';
import { tipTable, tipTitle } from '../canvas/tooltip.js';
import { h } from '../ui/dom.js';
import { amountWithUnit, count, duration, percent } from '../ui/format.js';
import { functionLink, tierLabel, tierShares } from '../ui/parts.js';
import { WAYS } from './flame_entries.js';
import { frameName } from './flame_paint.js';

/** @import { App } from '../app.js' */
/** @import { Child } from '../ui/dom.js' */
/** @import { FlameNode, FlameTree } from './flame_tree.js' */

const LAST_CRUMBS = 5;

/** @param {App} app @param {FlameNode} node */
export const hasPage = (app, node) => node.func >= 0 && node.func < app.profile.facts.realFuncCount;

/** @param {App} app @param {FlameTree} tree @param {FlameNode} node */
export function frameTip(app, tree, node) {
  const { profile, filter: { metric } } = app;
  const { periodNs, cutFunc } = profile.facts;
  /** @param {Child} label @param {number} weight @param {number} whole */
  const row = (label, weight, whole) =>
    [label, percent(weight, whole), amountWithUnit(metric, weight), metric === 'samples' && periodNs > 0 && duration(weight * periodNs)];
  /** @param {Child} label @param {number} weight */
  const share = (label, weight) => (tree.calls ? [label, `${percent(Math.round(weight * 1e6), node.total * 1e6)} of calls`] : row(label, weight, node.total));
  const isFunction = hasPage(app, node);
  tree.childrenOf(node);
  return [
    tipTitle(frameName(profile, node.func)),
    isFunction && h('div', 'faint', profile.placeOf(node.func)),
    node.func === cutFunc && h('div', 'faint', 'These stacks could not be followed to their root.'),
    tipTable([
      row(tree.isInverted && node.depth === 1 ? 'Self' : 'Total', node.total, tree.top.total),
      isFunction && !tree.isInverted && row('Self', node.self, tree.top.total),
    ]),
    isFunction && tipTable([
      ...tierShares(tree.tiers, node.tiers).map(({ tier, amount }) => share(tierLabel(tier), amount)),
      node.inlined > 0 && share(markLabel('inlined'), node.inlined),
      node.inferred > 0 && share(markLabel('inferred'), node.inferred),
    ]),
    isFunction && h('div', 'hint', 'Click to zoom, double-click for its page'),
  ];
}

/** @param {App} app @param {FlameTree} tree @param {FlameNode} node */
export const chosenLine = (app, tree, node) => [
  hasPage(app, node) ? functionLink(app, node.func) : h('span', 'name', frameName(app.profile, node.func)),
  h('span', {}, `${percent(node.total, tree.top.total)} · ${amountWithUnit(app.filter.metric, node.total)}`),
  h('span', 'faint', `depth ${count(node.depth)}`),
];

/** @param {App} app @param {FlameTree} tree @param {FlameNode} root */
export function breadcrumbs(app, tree, root) {
  /** @param {FlameNode} node @param {string} text */
  const link = (node, text) => h('a', { href: app.urlWith({ zoom: tree.keyOf(node) }), title: text }, text);
  const crumbs = [];
  for (let node = root; node.parent; node = node.parent) {
    const isLast = root.depth - node.depth === LAST_CRUMBS && node.depth > 1;
    crumbs.unshift(h('span', 'faint', tree.isInverted ? '‹' : '›'), link(node, isLast ? `${count(node.depth)} more` : frameName(app.profile, node.func)));
    if (isLast) break;
  }
  return [link(tree.top, tree.isInverted ? 'All, innermost first' : 'All stacks'), ...crumbs];
}

/** @param {string} mark @param {string} [title] */
const markLabel = (mark, title) => h('span', { class: 'tier', title }, h('span', `swatch ${mark}`), mark);

/** Only what this profile has. @param {App} app @param {boolean} isTraced */
export function legend({ profile }, isTraced) {
  if (isTraced) return [h('span', 'faint', 'Calls entered as'), ...[...WAYS, 'gc'].map(tierLabel), markLabel('inlined')];
  const { stacks, nodes, facts } = profile;
  return [
    ...tierKey(profile),
    stacks.isInlined.includes(1) && markLabel('inlined', 'It had no frame of its own'),
    profile.has('guesses') && markLabel('inferred', 'The frame rests on a guess of the unwinder'),
    nodes.func.includes(facts.cutFunc) && markLabel('cut', 'The stack could not be followed to its root'),
  ];
}
