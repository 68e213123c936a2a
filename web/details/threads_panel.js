import { nameMatcher } from '../data/search.js';
import { fill, h } from '../ui/dom.js';
import { count, counted, duration } from '../ui/format.js';
import { functionLink } from '../ui/parts.js';
import { Table } from '../ui/table.js';
import { indexes, moment, numberColumns, sortedInUrl, span, textColumn, threadName, track } from './widgets.js';

/** @import { App, View } from '../app.js' */

/**
 * @typedef {object} ThreadFacts See src/report/view/traced.c.
 * @property {number} thread
 * @property {number} sharers Not 0 if it stands for that many threads.
 * @property {boolean} isDated Otherwise its times are those of its first and last samples.
 * @property {number} startNs
 * @property {number} endNs
 * @property {number} calls
 * @property {number} timeNs
 * @property {number} samples
 * @property {number} cpuNs
 * @property {number[]} mainPath The longest path that has more than half of it.
 * @property {number} [starter]
 * @property {number[]} [origin]
 */

const MOST_STEPS = 60;

/** @param {App} app @param {number[]} path */
function steps(app, path) {
  const links = (/** @type {number[]} */ part) => part.map((func) => h('li', {}, functionLink(app, func)));
  const head = MOST_STEPS / 4;
  return h('ol', 'steps', path.length <= MOST_STEPS ? links(path)
    : [...links(path.slice(0, head)), h('li', 'faint', counted(path.length - MOST_STEPS, 'frame')), ...links(path.slice(head - MOST_STEPS))]);
}

/** @param {App} app @param {ThreadFacts} facts */
function story(app, { thread, starter, origin = [], mainPath }) {
  const isAlone = String(app.filter.threads) === String(thread);
  return [
    h('div', 'title-row', h('h2', {}, threadName(app, thread)), h('span', 'spacer'),
      h('button', { title: 'Key: Enter', 'aria-pressed': String(isAlone), onclick: () => app.setThreads(isAlone ? null : [thread]) }, 'Show only this thread')),
    starter !== undefined && h('div', 'origin', h('span', 'faint', `Started by ${threadName(app, starter)}${origin.length ? ' from' : ''}`), steps(app, origin)),
    mainPath.length > 0 && h('div', {}, h('span', 'faint', 'Mostly in'), steps(app, mainPath)),
  ];
}

/** @param {App} app @param {ThreadFacts[]} all */
function columns(app, all) {
  const { threads, processes, functions } = app.profile;
  const { number } = numberColumns(indexes(all));
  const { keepsThread } = app.weights;
  const life = (/** @type {number} */ row) => {
    const { startNs, endNs, isDated, thread } = all[row];
    const title = `${isDated ? 'From' : 'Sampled from'} ${moment(startNs)} to ${moment(endNs)}`;
    return track(app, endNs > 0 && span(app, startNs, endNs, { class: keepsThread[thread] ? 'life thread' : 'life thread idle', title }));
  };
  const starter = (/** @type {number} */ row) => (all[row].starter === undefined ? '' : threadName(app, all[row].starter));
  return [
    textColumn('Thread', (row) => threadName(app, all[row].thread) + (all[row].sharers ? `, ${counted(all[row].sharers, 'thread')}` : ''), 'minmax(150px, 1.5fr)'),
    ...(processes.pid.length > 1 ? number('PID', (row) => processes.pid[threads.process[all[row].thread]], String) : []),
    { title: all.some(({ isDated }) => isDated) ? 'Lifetime' : 'First to last sample', width: 'minmax(150px, 2fr)', sortKey: (/** @type {number} */ row) => -all[row].startNs, cell: life },
    ...number('Lasted', (row) => (all[row].isDated ? all[row].endNs - all[row].startNs : 0), duration),
    ...number('In calls', (row) => all[row].timeNs, duration),
    ...number('Calls', (row) => all[row].calls, count, { width: '104px' }),
    ...number('Samples', (row) => all[row].samples),
    ...number('CPU', (row) => all[row].cpuNs, duration, { isMinor: true }),
    ...(indexes(all).some(starter) ? [{ ...textColumn('Started by', starter), isMinor: true }] : []),
    { ...textColumn('Mostly in', (row) => functions.name[all[row].mainPath.at(-1) ?? -1] ?? ''), isMinor: true },
  ];
}

/** @type {View} */
export const threadsPanel = {
  id: 'threads',
  title: 'Threads',
  searchHint: 'Thread',
  keys: [['Enter', 'Show only this thread in every view, or all again']],
  isAvailable: ({ profile }) => profile.has('threads'),
  async mount(element, app) {
    const { threads: all } = /** @type {{threads: ThreadFacts[]}} */ ((await app.profile.section('threads')).facts);
    const table = new Table(sortedInUrl(app, 'threadSort', {
      label: 'Threads',
      onSelect: (row) => app.set({ thread: all[row].thread }, { replace: true }),
      onOpen: (row) => app.setThreads(String(app.filter.threads) === String(all[row].thread) ? null : [all[row].thread]),
    }));
    const details = h('div', 'thread-story');
    element.append(table.element, details);
    return {
      update() {
        const matches = nameMatcher(app.get('q'));
        const rows = indexes(all).filter((row) => matches(threadName(app, all[row].thread)));
        const chosen = rows.find((row) => String(all[row].thread) === app.get('thread')) ?? rows[0];
        fill(details, chosen !== undefined && story(app, all[chosen]));
        table.show(columns(app, all), rows, app.get('threadSort'));
        table.select(chosen);
      },
      onKey: (event) => table.onKey(event),
    };
  },
};
