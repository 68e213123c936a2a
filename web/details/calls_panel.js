import { nameMatcher } from '../data/search.js';
import { fill, h } from '../ui/dom.js';
import { count, counted, duration, percent } from '../ui/format.js';
import { Table } from '../ui/table.js';
import { CALL, loadTraced } from './traced_data.js';
import { functionColumn, indexes, meter, numberColumns, remark, sortedInUrl, stats } from './widgets.js';

/** @import { App, View } from '../app.js' */
/** @import { Traced } from './traced_data.js' */

/** @param {Traced} traced */
function heading({ summary, caveat }) {
  const share = (/** @type {number} */ n) => percent(n, summary.calls);
  const remarks = [
    caveat,
    summary.sampled_timings > 0 && 'Counts are exact, and times are sampled.',
    summary.overhead_ns > 0 && `Times leave out ${duration(summary.overhead_ns)} that tracing cost.`,
    summary.folded_calls > 0 && `${counted(summary.folded_calls, 'call')} had no room for their paths.`,
    summary.lost_calls > 0 && `${counted(summary.lost_calls, 'call')} were lost.`,
  ].filter(Boolean);
  return [
    stats(
      [summary.calls, 'calls'],
      [summary.time_ns, 'in calls', duration],
      [summary.interpreted_calls, 'interpreted', share],
      [summary.specialized_calls, 'specialized', share],
      [summary.compiled_calls, 'compiled', share],
      [summary.inlined_calls, 'inlined', share],
      [summary.osr_count, 'on-stack replacements'],
      [summary.deoptimization_count, 'deoptimizations'],
      [summary.optimizing_ns, 'optimizing', duration]),
    remarks.length > 0 && remark(remarks.join(' ')),
  ];
}

/** @param {App} app @param {Traced} traced @param {number[]} rows */
function columns(app, { functions, summary }, rows) {
  const { number, share } = numberColumns(rows);
  const of = (/** @type {number} */ column) => (/** @type {number} */ row) => functions[row][column];
  const time = (/** @type {string} */ title, /** @type {number} */ column) =>
    number(title, of(column), duration, { cell: (row) => of(column)(row) > 0 && meter(of(column)(row), summary.time_ns, duration(of(column)(row))) });
  return [
    ...time('Self', CALL.self),
    ...time('Total', CALL.total),
    ...number('Calls', of(CALL.calls), count, { width: '112px' }),
    ...number('Per call', (row) => of(CALL.calls)(row) && of(CALL.total)(row) / of(CALL.calls)(row), duration, { isMinor: true }),
    functionColumn(app, of(CALL.func)),
    ...share('Inlined', of(CALL.inlined), of(CALL.calls), 'The share of its calls'),
    ...share('Compiled', of(CALL.compiled), of(CALL.calls), 'The share of its calls'),
    ...share('Specialized', of(CALL.specialized), of(CALL.calls), 'The share of its calls'),
    ...number('OSR', of(CALL.osr), count, { hint: 'On-stack replacements', width: '68px' }),
    ...number('Deopts', of(CALL.deoptimizations)),
  ];
}

/** @type {View} */
export const callsPanel = {
  id: 'calls',
  title: 'Calls',
  searchHint: 'Function',
  isAvailable: ({ profile }) => profile.facts.panels.calls,
  async mount(element, app) {
    const current = await loadTraced(app);
    let traced = current();
    const top = h('div', 'panel-heading');
    const table = new Table(sortedInUrl(app, 'callsSort', { label: 'Calls', onOpen: (row) => app.openFunction(traced.functions[row][CALL.func]) }));
    element.append(top, table.element);
    return {
      update() {
        traced = current();
        const matches = nameMatcher(app.get('q'));
        const rows = indexes(traced.functions).filter((row) => matches(app.profile.functions.name[traced.functions[row][CALL.func]]));
        fill(top, heading(traced));
        table.show(columns(app, traced, rows), rows, app.get('callsSort') || (traced.summary.time_ns ? 'Self' : 'Calls'));
      },
      onKey: (event) => table.onKey(event),
    };
  },
};
