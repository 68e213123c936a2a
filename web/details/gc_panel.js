import { fill, h } from '../ui/dom.js';
import { bytes, count, duration, percent } from '../ui/format.js';
import { card } from '../ui/parts.js';
import { FREED, KIND, loadTraced, PAUSE } from './traced_data.js';
import { barsOverTime, indexes, moment, numberColumns, remark, ShortTable, sortedInUrl, stats, sum, textColumn, threadName } from './widgets.js';

/** @import { App, View } from '../app.js' */
/** @import { Traced } from './traced_data.js' */

/** @type {Record<string, string>} */
const COLOURS = { minor: '--tier-gc', major: '--danger', assist: '--tier-kernel', other: '--tier-stub' };

/** @param {number[][]} rows */
const columnsOf = (rows) => (/** @type {number} */ column) => (/** @type {number} */ row) => rows[row][column];

/** Both kinds of row end with these three. @param {number[][]} rows @param {number[]} [shown] */
function bytesColumns(rows, shown = indexes(rows)) {
  const [{ number }, of] = [numberColumns(shown), columnsOf(rows)];
  return [...number('Kept', of(KIND.kept), bytes), ...number('Promoted', of(KIND.promoted), bytes), ...number('Freed', of(KIND.freed), bytes)];
}

/** @param {Traced} traced */
function kindColumns({ collections, gcKinds }) {
  const [{ number }, of] = [numberColumns(indexes(collections)), columnsOf(collections)];
  return [
    textColumn('Kind', (row) => gcKinds[of(KIND.kind)(row)], 'minmax(70px, 1fr)'),
    ...number('Runs', of(KIND.runs)),
    ...number('Time', of(KIND.time), duration),
    ...number('Mean', (row) => of(KIND.time)(row) / of(KIND.runs)(row), duration),
    ...number('Longest', of(KIND.longest), duration),
    ...bytesColumns(collections),
  ];
}

/** @param {App} app @param {Traced} traced @param {number[]} rows */
function pauseColumns(app, { pauses, gcKinds }, rows) {
  const [{ number }, of] = [numberColumns(rows), columnsOf(pauses)];
  return [
    ...number('Pause', of(PAUSE.time), duration),
    ...number('At', of(PAUSE.start), moment),
    textColumn('Kind', (row) => gcKinds[of(PAUSE.kind)(row)], '80px'),
    textColumn('Thread', (row) => threadName(app, of(PAUSE.thread)(row))),
    ...bytesColumns(pauses, rows),
  ];
}

/** @param {Traced} traced */
function freedColumns({ freed, types }) {
  const [{ number, share }, of] = [numberColumns(indexes(freed)), columnsOf(freed)];
  const all = (/** @type {number} */ row) => sum(freed[row].slice(FREED.fresh));
  return [
    textColumn('Type', (row) => types[of(FREED.type)(row)]),
    ...number('Objects', all, count, { width: '112px' }),
    ...share('Fresh', of(FREED.fresh), all, 'Freed by the first collection that they met'),
    ...share('Survivors', of(FREED.survivors), all, 'Freed later, but still in the nursery'),
    ...share('Old', of(FREED.old), all),
  ];
}

/** @param {App} app @param {Traced} traced @param {number[][]} pauses */
function heading(app, { summary, collections, gcKinds, caveat }, pauses) {
  const total = (/** @type {number} */ column) => sum(collections.map((row) => row[column]));
  const unlisted = total(KIND.runs) - pauses.length;
  return [
    stats(
      [summary.gc_ns, 'of the time', (ns) => percent(ns, summary.gc_whole_ns)],
      [summary.gc_runs, 'runs'],
      [summary.gc_ns, 'collecting', duration],
      [Math.max(0, ...collections.map((row) => row[KIND.longest])), 'longest pause', duration],
      [total(KIND.promoted), 'promoted', bytes],
      [total(KIND.freed), 'freed', bytes]),
    caveat && remark(`${caveat} The list of pauses follows the selection.`),
    barsOverTime(app, 'Time in pauses', gcKinds.map((name) => ({ name, colour: COLOURS[name] })),
      (add) => pauses.forEach((pause) => add(pause[PAUSE.kind], pause[PAUSE.start], pause[PAUSE.time])), duration),
    unlisted > 0 && remark(`${count(unlisted)} of the runs are known only as sums, so the chart and the list lack them.`),
  ];
}

/** @type {View} */
export const gcPanel = {
  id: 'gc',
  title: 'GC',
  isAvailable: ({ profile }) => profile.facts.panels.gc,
  async mount(element, app) {
    const current = await loadTraced(app);
    const top = h('section', 'card');
    const kinds = new ShortTable({ label: 'Kinds of run', whenEmpty: 'These threads did not collect.' }, 4);
    const pauses = new ShortTable(sortedInUrl(app, 'pauseSort', { label: 'Pauses', whenEmpty: 'No pause is in the selection.' }), 10);
    const freed = new ShortTable({ label: 'Deallocations' }, 10);
    const [pausesCard, freedCard] = [card('Pauses', pauses.element), card('Deallocations, by type and age', freed.element)];
    element.append(h('div', 'page', top, card('Runs', kinds.element), pausesCard, freedCard));
    return {
      update() {
        const traced = current();
        const { threads, from, to } = app.filter;
        const onThreads = indexes(traced.pauses).filter((row) => threads?.includes(traced.pauses[row][PAUSE.thread]) ?? true);
        const inRange = onThreads.filter((row) => traced.pauses[row][PAUSE.start] >= from && traced.pauses[row][PAUSE.start] < to);
        fill(top, heading(app, traced, onThreads.map((row) => traced.pauses[row])));
        pausesCard.hidden = !traced.pauses.length;
        freedCard.hidden = !traced.freed.length;
        kinds.show(kindColumns(traced), indexes(traced.collections));
        pauses.show(pauseColumns(app, traced, inRange), inRange, app.get('pauseSort') || 'Pause');
        freed.show(freedColumns(traced), indexes(traced.freed).sort((a, b) => sum(traced.freed[b].slice(1)) - sum(traced.freed[a].slice(1))));
      },
      onKey: (event) => pauses.onKey(event),
    };
  },
};
