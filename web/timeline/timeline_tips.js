// What is under the pointer in the timeline: its description, and the function that a click opens.
import { tipTitle } from '../canvas/tooltip.js';
import { StackIndex } from '../data/stack_index.js';
import { h } from '../ui/dom.js';
import { count, counted, duration } from '../ui/format.js';
import { swatch, tierLabel } from '../ui/parts.js';

/** @import { Profile } from '../data/profile.js' */
/** @import { Child } from '../ui/dom.js' */
/** @import { Axis } from './axis.js' */
/** @import { StackChart } from './timeline_chart.js' */
/** @import { Lane } from './timeline_marks.js' */
/** @import { ThreadRow, TimelineRows } from './timeline_rows.js' */

/** @typedef {{tip: Child[] | null, func?: number}} Target */

const LISTED_FRAMES = 8;
const NOTHING = { tip: null };

/** @param {Profile} profile @param {TimelineRows} rows @param {{x: number, y: number}} point @returns {Target} */
export function targetAt(profile, rows, { x, y }) {
  const { axis } = rows;
  const { lane, row, depth } = rows.at(y);
  if (x < axis.left) return row === undefined ? NOTHING : threadTarget(profile, rows.rows[row].thread);
  if (lane) return marksTarget(profile, axis, lane, x);
  if (depth && rows.open) return spanTarget(profile, axis, rows.open.chart, axis.timeAt(x), depth);
  return row === undefined ? NOTHING : stackTarget(profile, axis, rows.rows[row], x);
}

/** @param {Profile} profile @param {number} thread */
function threadTarget({ threads, processes }, thread) {
  const process = threads.process[thread];
  return {
    tip: [
      tipTitle(`${threads.name[thread]} ${threads.tid[thread]}`),
      h('div', 'faint', `in ${processes.name[process]} ${processes.pid[process]}`),
      h('div', 'hint', 'Click to filter every view; Ctrl adds one, Shift a run'),
    ],
  };
}

/** @param {Profile} profile @param {Axis} axis @param {Lane} lane @param {number} x */
function marksTarget(profile, axis, lane, x) {
  const some = lane.near(axis, x);
  return { tip: lane.tip(profile, axis, some), func: lane.marks.func[some[0]] };
}

/** @param {Profile} profile @param {Axis} axis @param {StackChart} chart @param {number} time @param {number} depth */
function spanTarget(profile, axis, chart, time, depth) {
  const span = chart.spanAt(time, depth);
  if (!span) return NOTHING;
  const length = chart.track.isWaiting
    ? `${counted(span.entries, 'sample')} in a row, ${duration(span.to - span.from)}`
    : `${span.isOpenEnded ? 'at least ' : ''}${duration(span.to - span.from)}`;
  return {
    func: span.func,
    tip: [
      tipTitle(profile.functions.name[span.func]),
      h('div', 'faint', profile.placeOf(span.func)),
      h('div', {}, `From ${axis.textOf(span.from)}: ${length}`),
      tierLabel(span.tier),
    ],
  };
}

/** @param {Profile} profile @param {Axis} axis @param {ThreadRow} row @param {number} x @returns {Target} */
function stackTarget(profile, axis, { track, gc }, x) {
  const found = track?.at(axis.timeAt(x)) ?? -1;
  if (!track || found < 0) return gc ? marksTarget(profile, axis, gc, x) : NOTHING;
  const { parent, func, depth } = StackIndex.of(profile);
  const frames = [];
  let stack = track.stack[found];
  for (; depth[stack] && frames.length < LISTED_FRAMES; stack = parent[stack])
    frames.push(h('div', 'tier tip-frame', swatch(profile.tiers[profile.stacks.tier[stack]]), h('span', 'name', profile.functions.name[func[stack]])));
  const doing = track.isWaiting?.[found] ? 'waiting' : profile.tiers[profile.stacks.tier[track.stack[found]]];
  return {
    tip: [tipTitle(`${axis.textOf(axis.timeAt(x))} · ${doing}`), ...frames, depth[stack] > 0 && h('div', 'hint', `and ${count(depth[stack])} more`)],
  };
}
