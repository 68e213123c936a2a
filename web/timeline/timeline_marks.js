// Compiles, deoptimizations, aborts, collections and changes to the JIT: a lane of marks for each kind that there is.
import { tipTitle } from '../canvas/tooltip.js';
import { oncePer } from '../data/weights.js';
import { h } from '../ui/dom.js';
import { bytes, count, counted, duration } from '../ui/format.js';
import { swatch } from '../ui/parts.js';
import { tierRank, tierToken } from '../ui/theme.js';
import { firstFrom } from './axis.js';

/** @import { Surface } from '../canvas/surface.js' */
/** @import { Profile } from '../data/profile.js' */
/** @import { Section } from '../data/section.js' */
/** @import { Axis, Span } from './axis.js' */

/** As in src/report/view/graphs.c. */
const KINDS = [
  { title: 'Compiles', noun: 'compile', token: '--faint' },
  { title: 'Deoptimizations', noun: 'deoptimization', token: '--danger' },
  { title: 'Aborts', noun: 'abort', token: '--warning' },
  { title: 'GC runs', noun: 'GC run', token: '--tier-gc' },
  { title: 'JIT changes', noun: 'change', token: '--accent' },
];
const [COMPILE, GC, CHANGE] = [0, 3, 4];

const BAR_WIDTH = 3;
const REACH = 4;
const LISTED = 6;

/** @param {Section} section */
const readMarks = (section) => ({
  kind: section.ids('marks.kind'),
  time: section.numbers('marks.time'),
  duration: section.numbers('marks.duration'),
  count: section.numbers('marks.count'),
  size: section.numbers('marks.size'),
  tier: section.texts('marks.tier'),
  detail: section.texts('marks.detail'),
  subject: section.texts('marks.subject'),
  value: section.texts('marks.value'),
  changer: section.texts('marks.changer'),
  process: section.ids('marks.process'),
  func: section.ids('marks.func'),
  thread: section.ids('marks.thread'),
});

/** @typedef {ReturnType<typeof readMarks>} Marks */

export class Lane {
  /** @param {Marks} marks @param {number} kind @param {Int32Array} own Its marks, in order of time. */
  constructor(marks, kind, own) {
    this.marks = marks;
    this.kind = kind;
    this.own = own;
    this.title = KINDS[kind].title;
    this.token = KINDS[kind].token;
    this.isCompiles = kind === COMPILE;
    /** The others happen at a moment, and in a process rather than on a thread. */
    this.isGc = kind === GC;
    this.hasFunctions = kind !== GC && kind !== CHANGE;
    this.time = new Float64Array(own.length);
    for (let i = 0; i < own.length; i++) this.time[i] = marks.time[own[i]];
    this.longest = this.isGc ? own.reduce((most, mark) => Math.max(most, marks.duration[mark]), 0) : 0;
  }

  /** @type {(profile: Profile) => Promise<Lane[]>} */
  static all = oncePer(async (profile) => {
    if (!profile.has('marks')) return [];
    const marks = readMarks(await profile.section('marks'));
    const every = marks.kind.map((_, mark) => mark);
    return KINDS.map((_, kind) => new Lane(marks, kind, every.subarray(firstFrom(marks.kind, kind), firstFrom(marks.kind, kind + 1))))
      .filter(({ own }) => own.length);
  });

  /** What happened on these threads, or in their processes. @param {Profile} profile @param {number[] | null} threads */
  of(profile, threads) {
    if (!threads) return this;
    const kept = new Set(this.isGc ? threads : threads.map((thread) => profile.threads.process[thread]));
    const owner = this.isGc ? this.marks.thread : this.marks.process;
    return new Lane(this.marks, this.kind, this.own.filter((mark) => kept.has(owner[mark])));
  }

  /** A lane for each thread that has any of its marks. */
  byThread() {
    /** @type {number[][]} */
    const lists = [];
    for (const mark of this.own) (lists[this.marks.thread[mark]] ??= []).push(mark);
    return lists.map((own) => new Lane(this.marks, this.kind, Int32Array.from(own)));
  }

  tiers() {
    const tiers = new Set(/** @type {string[]} */ ([]));
    for (let i = 0; i < this.own.length; i++) tiers.add(this.marks.tier[this.own[i]]);
    return tiers;
  }

  /** Those that begin in a span. @param {Span} span */
  within({ from, to }) {
    return this.own.subarray(firstFrom(this.time, from), firstFrom(this.time, to));
  }

  /** The same, and the collections that reach into it. @param {Span} span */
  touching({ from, to }) {
    const { time, duration: length } = this.marks;
    const found = this.within({ from: from - this.longest, to: to + 1 });
    return this.isGc ? found.filter((mark) => time[mark] + length[mark] >= from) : found;
  }

  /** @param {Int32Array} some */
  countOf(some) {
    return some.reduce((sum, mark) => sum + this.marks.count[mark], 0);
  }

  /** @param {Axis} axis @param {number} x */
  near(axis, x) {
    return this.touching({ from: axis.timeAt(x - REACH), to: axis.timeAt(x + REACH) });
  }

  /** @param {Surface} surface @param {Axis} axis @param {number} y @param {number} height */
  paint(surface, axis, y, height, isFlat = false) {
    if (this.isGc) this.#paintSpans(surface, axis, y, height);
    else this.#paintBars(surface, axis, y, height, isFlat);
  }

  /** @param {Surface} surface @param {Axis} axis @param {number} y @param {number} height */
  #paintSpans(surface, axis, y, height) {
    const { time, duration: length } = this.marks;
    let painted = -Infinity;
    for (const mark of this.touching(axis)) {
      const left = axis.edgeOf(time[mark]);
      const right = Math.max(left + 1, axis.edgeOf(time[mark] + length[mark]));
      if (right < painted + 0.5) continue;
      surface.fill(this.token, left, y, right - left, height);
      painted = right;
    }
  }

  /** A bar grows with the root of its count, so that a lone mark shows beside a storm.
   * @param {Surface} surface @param {Axis} axis @param {number} y @param {number} height @param {boolean} isFlat */
  #paintBars(surface, axis, y, height, isFlat) {
    const bars = [];
    for (let x = axis.left; x < axis.left + axis.width; x += BAR_WIDTH) {
      const isLast = x + BAR_WIDTH >= axis.left + axis.width;
      const some = this.within({ from: axis.timeAt(x), to: isLast ? axis.to + 1 : axis.timeAt(x + BAR_WIDTH) });
      if (some.length) bars.push({ x, some, count: this.countOf(some) });
    }
    const most = bars.reduce((largest, bar) => Math.max(largest, bar.count), 1);
    for (const bar of bars) {
      const unit = (height * (isFlat ? 1 : 0.3 + 0.7 * Math.sqrt(bar.count / most))) / bar.count;
      let top = y + height;
      for (const [token, share] of this.#colours(bar.some, bar.count)) {
        top -= share * unit;
        surface.fill(token, bar.x, top, BAR_WIDTH - 1, share * unit);
      }
    }
  }

  /** @param {Int32Array} some @param {number} sum @returns {[token: string, count: number][]} */
  #colours(some, sum) {
    if (!this.isCompiles) return [[this.token, sum]];
    /** @type {Map<string, number>} */
    const counts = new Map();
    for (const mark of some) counts.set(this.marks.tier[mark], (counts.get(this.marks.tier[mark]) ?? 0) + 1);
    return [...counts].sort(([a], [b]) => tierRank(a) - tierRank(b)).map(([tier, n]) => [tierToken(tier), n]);
  }

  /** @param {Profile} profile @param {number} mark */
  #nameOf({ threads, functions }, mark) {
    const { func, thread, detail, subject, value } = this.marks;
    if (this.isGc) return `${threads.name[thread[mark]]} ${threads.tid[thread[mark]]}`;
    if (this.hasFunctions) return functions.name[func[mark]];
    return detail[mark] === 'knob_set' ? `${subject[mark]} = ${value[mark]}` : `${detail[mark]} ${subject[mark]}`;
  }

  /** @param {Profile} profile @param {Axis} axis @param {Int32Array} some */
  tip(profile, axis, some) {
    const { marks } = this;
    if (!some.length) return null;
    const rows = [...some.subarray(0, LISTED)].map((mark) => {
      const tier = marks.tier[mark];
      const facts = [
        axis.textOf(marks.time[mark]),
        this.isCompiles && tier,
        this.kind === CHANGE ? `by ${marks.changer[mark]}` : marks.detail[mark],
        marks.count[mark] > 1 && `${count(marks.count[mark])} times`,
        marks.size[mark] && bytes(marks.size[mark]) + (this.isGc ? ' freed' : ''),
        marks.duration[mark] && `took ${duration(marks.duration[mark])}`,
        profile.processes.pid.length > 1 && `process ${profile.processes.pid[marks.process[mark]]}`,
      ];
      return h('div', 'tip-mark',
        h('div', 'tier', this.isCompiles && swatch(tier), h('span', 'name', this.#nameOf(profile, mark))), h('div', 'faint', facts.filter(Boolean).join(' · ')));
    });
    return [
      tipTitle(counted(this.countOf(some), KINDS[this.kind].noun)),
      ...rows,
      some.length > LISTED && h('div', 'hint', 'Zoom in to see the others'),
      this.hasFunctions && h('div', 'hint', `Click for the ${some.length > 1 ? 'first ' : ''}function's page`),
    ];
  }
}
