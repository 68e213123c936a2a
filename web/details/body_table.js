// A function's bodies, each with its life on the time of the run, and its setbacks.
import { h } from '../ui/dom.js';
import { bytes, count, duration } from '../ui/format.js';
import { tierLabel } from '../ui/parts.js';
import { tierRank, tierToken } from '../ui/theme.js';
import { indexes, meter, moment, numberColumns, span, textColumn, track } from './widgets.js';

/** @import { App } from '../app.js' */
/** @import { Column } from '../ui/table.js' */
/** @import { Code, Reason } from './code_data.js' */

const DEEPEST_INDENT = 6;
const MOST_TICKS = 400;

/** @param {App} app @param {number[]} times @param {string} background */
function ticks(app, times, background) {
  const scale = MOST_TICKS / (app.profile.facts.durationNs || 1);
  const spaced = new Map(times.map((time) => [Math.floor(time * scale), time]));
  return track(app, [...spaced.values()].map((time) => span(app, time, time, { class: 'tick', title: moment(time), style: { background } })));
}

/** Solid up to its last sample, and faint from then on. @param {App} app @param {Code} code @param {number} id */
function lifetime(app, { bodies, loads }, id) {
  if (!loads.time[id]) return null;
  const [start, end, last] = [loads.time[id], loads.end[id] || app.profile.facts.durationNs, loads.lastSample[id]];
  const style = { background: `var(${tierToken(bodies.tier[id])})` };
  const title = `Loaded at ${moment(start)}${last ? `, last sampled at ${moment(last)}` : ''}${loads.end[id] ? `, ended at ${moment(end)}` : ''}`;
  return track(app,
    span(app, start, end, { class: app.profile.samples.count ? 'life idle' : 'life', style, title }),
    last > start && span(app, start, last, { class: 'life', style, title }),
    loads.end[id] > 0 && span(app, end, end, { class: loads.fate[id].startsWith('deopt') ? 'tick setback' : 'tick', title: loads.fate[id] }));
}

/**
 * @param {App} app @param {Code} code @param {Map<number, number>} depths
 * @param {{self: Float64Array, total: Float64Array}} samples @returns {Column[]}
 */
export function bodyColumns(app, code, depths, samples) {
  const { bodies, loads } = code;
  const { functions, processes } = app.profile;
  const ids = [...depths.keys()];
  const { number } = numberColumns(ids);
  const most = ids.reduce((best, id) => Math.max(best, samples.self[id]), 0);
  const nameOf = (/** @type {number} */ id) => {
    const other = bodies.func[id] !== app.func && functions.name[bodies.func[id]];
    return depths.get(id) === -1 ? `inlined in ${other}` : [loads.label[id] ?? 'function', other && `in ${other}`, loads.guard[id] && `from ${loads.guard[id]}`].filter(Boolean).join(' ');
  };
  const indent = (/** @type {number} */ id) => `${12 * Math.min(Math.max(depths.get(id) ?? 0, 0), DEEPEST_INDENT)}px`;
  const fateOf = (/** @type {number} */ id) => loads.fate[id] ?? '';
  const isMinor = true;
  return [
    { title: 'Body', width: '64px', isNumber: true, hint: 'The id that annotate takes', sortKey: (id) => id, cell: (id) => h('span', 'faint', String(id)) },
    { ...textColumn('Unit', nameOf, 'minmax(130px, 3fr)'), cell: (id) => h('span', { class: 'name', title: nameOf(id), style: { 'padding-left': indent(id) } }, nameOf(id)) },
    { title: 'Tier', width: '108px', sortKey: (id) => bodies.tier[id], cell: (id) => tierLabel(bodies.tier[id]) },
    ...number('Self', (id) => samples.self[id], count, { width: '72px', cell: (id) => samples.self[id] > 0 && meter(samples.self[id], most, count(samples.self[id])) }),
    ...number('Total', (id) => samples.total[id], count, { width: '72px' }),
    ...number('Loaded', (id) => loads.time[id] ?? 0, moment),
    ...(ids.some((id) => loads.time[id]) ? [{ title: 'Lifetime', hint: 'Over the whole run; solid up to its last sample', width: 'minmax(120px, 3fr)', cell: (/** @type {number} */ id) => lifetime(app, code, id) }] : []),
    ...(ids.some(fateOf) ? [textColumn('Fate', fateOf, 'minmax(110px, 2fr)')] : []),
    ...number('Size', (id) => bodies.size[id], bytes, { isMinor }),
    ...number('Runs', (id) => loads.executions[id] ?? 0, count, { isMinor, width: '96px' }),
    ...number('Guards', (id) => loads.guards[id] ?? 0, count, { isMinor, width: '72px' }),
    ...number('Exits', (id) => loads.guardFailures[id] ?? 0, count, { isMinor, hint: 'Guards that failed' }),
    ...number('Compiling', (id) => loads.compileNs[id] ?? 0, duration, { isMinor, width: '88px' }),
    ...(new Set(ids.map((id) => loads.process[id])).size > 1 ? number('PID', (id) => processes.pid[loads.process[id]] ?? 0, String, { isMinor }) : []),
  ];
}

/** For more bodies than a table shows at once: a track for each tier, with a tick for each load. @param {App} app @param {Code} code @param {number[]} ids */
export function loadsByTier(app, { bodies, loads }, ids) {
  const dated = ids.filter((id) => loads.time[id]);
  return [...new Set(dated.map((id) => bodies.tier[id]))].sort((a, b) => tierRank(a) - tierRank(b)).flatMap((tier) => {
    const times = dated.filter((id) => bodies.tier[id] === tier).map((id) => loads.time[id]);
    return [h('span', 'tier', tierLabel(tier), h('span', 'faint', count(times.length))), ticks(app, times, `var(${tierToken(tier)})`)];
  });
}

/** @param {App} app @param {Reason[]} reasons @returns {Column[]} */
export function reasonColumns(app, reasons) {
  const { number } = numberColumns(indexes(reasons));
  const when = (/** @type {number} */ row) => ticks(app, reasons[row].times, reasons[row].isAbort ? 'var(--warning)' : 'var(--danger)');
  return [
    ...number('Count', (row) => reasons[row].count),
    textColumn('Event', (row) => (reasons[row].isAbort ? 'abort' : 'deoptimization'), '120px'),
    textColumn('Reason', (row) => reasons[row].reason || '(none given)', 'minmax(160px, 4fr)'),
    ...number('First', (row) => reasons[row].times[0] ?? 0, moment),
    ...number('Last', (row) => reasons[row].times.at(-1) ?? 0, moment, { isMinor: true }),
    ...(reasons.some(({ times }) => times.length) ? [{ title: 'When', width: 'minmax(120px, 2fr)', cell: when }] : []),
    ...number('Time lost', (row) => reasons[row].duration, duration),
  ];
}
