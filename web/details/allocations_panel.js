import { nameMatcher } from '../data/search.js';
import { fill, h } from '../ui/dom.js';
import { bytes, count, percent } from '../ui/format.js';
import { Table } from '../ui/table.js';
import { loadTraced, MADE, merged } from './traced_data.js';
import { functionColumn, indexes, numberColumns, OUTSIDE, remark, sortedInUrl, stats, textColumn } from './widgets.js';

/** @import { App, View } from '../app.js' */
/** @import { Traced } from './traced_data.js' */

/** @typedef {'type' | 'func'} Side */

/** @param {App} app @param {Traced} traced @param {number[][]} sums @param {Side} side */
export function allocationColumns(app, { types, summary }, sums, side) {
  const { number, share } = numberColumns(indexes(sums));
  const of = (/** @type {number} */ column) => (/** @type {number} */ row) => sums[row][column];
  return [
    ...(summary.bytes ? share('Share', of(MADE.bytes), () => summary.bytes, 'Of all bytes') : share('Share', of(MADE.objects), () => summary.allocations, 'Of all objects')),
    side === 'type' ? textColumn('Type', (row) => types[of(MADE.type)(row)] || '(no name)') : functionColumn(app, (row) => of(MADE.func)(row) | 0),
    ...number('Bytes', of(MADE.bytes), bytes),
    ...number('Objects', of(MADE.objects), count, { width: '104px' }),
    ...number('Optimized away', of(MADE.avoided), count, { isMinor: true, hint: 'Objects that compiled code did without' }),
    ...number('Each', (row) => of(MADE.objects)(row) && of(MADE.bytes)(row) / of(MADE.objects)(row), bytes, { isMinor: true }),
    ...share('Specialized', of(MADE.specialized), of(MADE.objects), 'The share of them that specialized code made'),
    ...share('Compiled', of(MADE.compiled), of(MADE.objects), 'The share of them that compiled code made'),
  ];
}

/** @param {number[][]} sites @param {Side} side */
const sumsBy = (sites, side) => merged(sites, MADE.objects, (site) => site[MADE[side]]);

/** @param {Traced} traced */
const heading = ({ summary, caveat }) => [
  stats(
    [summary.allocations, 'objects'],
    [summary.bytes ?? 0, 'allocated', bytes],
    [summary.avoided_allocations, `optimized away, ${percent(summary.avoided_allocations, summary.avoided_allocations + summary.allocations)} of all`]),
  caveat && remark(caveat),
];

/** @type {View} */
export const allocationsPanel = {
  id: 'allocations',
  title: 'Allocations',
  searchHint: 'Type or function',
  keys: [['g', 'Group by type, or by function']],
  isAvailable: ({ profile }) => profile.facts.panels.allocations,
  async mount(element, app) {
    const current = await loadTraced(app);
    /** @type {number[][]} */
    let sums = [];
    /** @type {number[][]} */
    let parts = [];
    const sideOf = () => (app.get('group') === 'function' ? 'func' : 'type');
    const groupBy = (/** @type {Side} */ side) => app.set({ group: side === 'func' ? 'function' : null, of: null });
    const open = (/** @type {number[]} */ row) => (row[MADE.func] | 0) >= 0 && app.openFunction(row[MADE.func]);
    const table = new Table(sortedInUrl(app, 'madeSort', {
      label: 'Allocations',
      onSelect: (row) => app.set({ of: sums[row][MADE[sideOf()]] }, { replace: true }),
      onOpen: (row) => (sideOf() === 'func' ? open(sums[row]) : breakdown.element.focus()),
    }));
    const breakdown = new Table({ label: 'Breakdown', onOpen: (row) => open(parts[row]) });
    const [top, toolbar, caption] = [h('div', 'panel-heading'), h('div', 'toolbar'), h('h2', 'toolbar caption')];
    element.append(top, toolbar, table.element, caption, breakdown.element);

    function update() {
      const traced = current();
      const side = sideOf();
      const other = side === 'type' ? 'func' : 'type';
      const nameOf = (/** @type {number[]} */ row, /** @type {Side} */ by) => (by === 'type' ? traced.types[row[MADE.type]] : app.profile.functions.name[row[MADE.func]] ?? OUTSIDE);
      const matches = nameMatcher(app.get('q'));
      const sites = traced.allocations.filter((site) => matches(nameOf(site, 'type')) || matches(nameOf(site, 'func')));
      const weight = traced.summary.bytes ? MADE.bytes : MADE.objects;
      sums = sumsBy(sites, side).sort((a, b) => b[weight] - a[weight]);
      const chosen = Math.max(sums.findIndex((row) => String(row[MADE[side]]) === app.get('of')), 0);
      parts = sites.filter((site) => site[MADE[side]] === sums[chosen][MADE[side]]).sort((a, b) => b[weight] - a[weight]);
      fill(top, heading(traced));
      fill(toolbar, h('span', 'faint', 'Group by'), /** @type {Side[]} */ (['type', 'func']).map((by) =>
        h('button', { 'aria-pressed': String(by === side), onclick: () => groupBy(by) }, by === 'type' ? 'Type' : 'Function')));
      table.show(allocationColumns(app, traced, sums, side), indexes(sums), app.get('madeSort') || 'Share');
      table.select(chosen);
      caption.hidden = breakdown.element.hidden = !sums.length;
      fill(caption, sums.length > 0 && h('span', 'name', side === 'type' ? `Who allocates ${nameOf(sums[chosen], side)}` : `What ${nameOf(sums[chosen], side)} allocates`));
      breakdown.show(allocationColumns(app, traced, parts, other), indexes(parts));
    }

    return {
      update,
      onKey(event) {
        if (event.key !== 'g') return table.onKey(event);
        groupBy(sideOf() === 'type' ? 'func' : 'type');
        return true;
      },
    };
  },
};
