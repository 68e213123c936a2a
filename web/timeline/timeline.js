// The timeline. Its own state is `span`, the time in sight, and `stacks`, the thread that is open.
import { Surface } from '../canvas/surface.js';
import { tierKey } from '../canvas/tier_key.js';
import { Tooltip } from '../canvas/tooltip.js';
import { matchingFunctions, nameMatcher } from '../data/search.js';
import { StackIndex } from '../data/stack_index.js';
import { Weights } from '../data/weights.js';
import { h } from '../ui/dom.js';
import { counted } from '../ui/format.js';
import { spanWithin } from './axis.js';
import { StackChart } from './timeline_chart.js';
import { Lane } from './timeline_marks.js';
import { chooseRange, chosenRange, RangePicker } from './timeline_range.js';
import { CARET_WIDTH, THREAD_HEIGHT, TimelineRows } from './timeline_rows.js';
import { targetAt } from './timeline_tips.js';
import { callTracks, sampleTracks } from './timeline_track.js';

/** @import { App, View } from '../app.js' */
/** @import { Filter } from '../data/weights.js' */
/** @import { Span } from './axis.js' */
/** @import { ThreadRow } from './timeline_rows.js' */
/** @import { Track } from './timeline_track.js' */

/** With fewer, there is no need to look for one. */
const MANY_THREADS = 12;

/** Those with anything to show, the busiest first.
 * @param {App} app @param {(Track | undefined)[]} calls @param {Lane[]} lanes @returns {ThreadRow[]} */
function threadRows({ profile, weights }, calls, lanes) {
  const metric = profile.facts.metrics[0] ?? 'samples';
  /** @type {Filter} */
  const whole = { metric, from: 0, to: Infinity, threads: null, state: profile.hasWaiting ? 'running' : 'any' };
  const { byThread } = JSON.stringify(whole) === JSON.stringify(weights.filter) ? weights : new Weights(profile, whole);
  const collections = lanes.find(({ isGc }) => isGc)?.byThread();
  return sampleTracks(profile)
    .map((track, thread) => ({ thread, track: track ?? calls[thread], gc: collections?.[thread] }))
    .filter(({ track, gc }) => track || gc)
    .sort((a, b) => byThread[b.thread] - byThread[a.thread]);
}

class Timeline {
  #surface = new Surface('Timeline of each thread');
  #tooltip = new Tooltip();
  #still = h('div', 'still', this.#surface.canvas);
  #extent = h('div', 'extent', this.#still);
  #scroller = h('div', { class: 'graph timeline', tabindex: -1 }, this.#extent);
  #finder = h('input', { type: 'search', placeholder: 'Find threads', 'aria-label': 'Find threads', oninput: () => this.#app.set({ find: this.#finder.value }, { replace: true }) });
  #status = h('span', { class: 'timeline-status faint', role: 'status' });
  #toRange = h('button', { title: 'Key: z', onclick: () => this.#zoomToRange() }, 'Zoom to range');
  #toCalls = h('button', { title: 'Key: c', onclick: () => this.#zoomToOpen() }, 'Zoom to traced calls');
  #toWhole = h('button', { title: 'Key: 0', onclick: () => this.#app.set({ span: null }) }, 'Whole run');
  #search = '';
  /** @type {string | undefined} */
  #lanesOf;
  #app;
  #calls;
  #lanes;
  #threads;
  #rows;
  #range;

  /** @param {HTMLElement} element @param {App} app @param {(Track | undefined)[]} calls @param {Lane[]} lanes */
  constructor(element, app, calls, lanes) {
    this.#app = app;
    this.#calls = calls;
    this.#lanes = lanes;
    this.#threads = threadRows(app, calls, lanes);
    this.#rows = new TimelineRows(app, this.#surface);
    this.#range = new RangePicker(app, this.#surface, () => this.#rows.axis, (event) => this.#click(event));
    this.#finder.hidden = this.#threads.length < MANY_THREADS;
    this.#still.append(this.#range.element);
    element.append(
      h('div', 'toolbar', this.#finder, this.#status, h('span', 'spacer'), this.#toCalls, this.#toRange, this.#toWhole,
        h('button', { class: 'icon', title: 'Zoom out (-)', onclick: () => this.#zoom(2) }, '−'),
        h('button', { class: 'icon', title: 'Zoom in (+, or Ctrl and the wheel)', onclick: () => this.#zoom(0.5) }, '+')),
      this.#scroller,
      h('div', 'graph-bar', h('div', 'graph-key', tierKey(app.profile, lanes.find(({ isCompiles }) => isCompiles)?.tiers()))),
      this.#tooltip.element);
    const { canvas } = this.#surface;
    this.#scroller.addEventListener('scroll', () => this.#paint());
    canvas.addEventListener('wheel', (event) => this.#wheel(event), { passive: false });
    canvas.addEventListener('mousemove', (event) => this.#hover(event));
    canvas.addEventListener('mouseleave', () => this.#tooltip.hide());
  }

  /** The time in sight. */
  get #span() {
    const { durationNs } = this.#app.profile.facts;
    const [from, to] = this.#app.get('span').split('-').map(Number);
    return from < to ? spanWithin({ from, to }, durationNs) : { from: 0, to: durationNs };
  }

  /** @param {Span} wanted */
  #look(wanted, replace = true) {
    const { durationNs } = this.#app.profile.facts;
    const { from, to } = spanWithin(wanted, durationNs);
    this.#app.set({ span: to - from < durationNs ? `${from}-${to}` : null }, { replace });
  }

  /** @param {number} factor @param {number} [fixed] The time that stays where it is. */
  #zoom(factor, fixed) {
    const { from, to } = this.#span;
    fixed ??= (from + to) / 2;
    this.#look({ from: fixed - (fixed - from) * factor, to: fixed + (to - fixed) * factor });
  }

  /** @param {number} share Of the width. */
  #pan(share) {
    const { from, to } = this.#span;
    this.#look({ from: from + (to - from) * share, to: to + (to - from) * share });
  }

  #zoomToRange() {
    const range = chosenRange(this.#app);
    if (range) this.#look(range, false);
  }

  /** Only a thread's latest traced calls are kept, and they may be a sliver of the run. */
  #zoomToOpen() {
    const track = this.#rows.open?.chart.track;
    if (track) this.#look({ from: track.time[0], to: track.endOf(track.time.length - 1) }, false);
  }

  update() {
    const [app, rows] = [this.#app, this.#rows];
    const { profile, filter } = app;
    const isWanted = nameMatcher(app.get('find'));
    rows.rows = this.#threads.filter(({ thread }) => isWanted(`${profile.threads.name[thread]} ${profile.threads.tid[thread]}`));
    if (this.#finder.value !== app.get('find')) this.#finder.value = app.get('find');
    if (this.#lanesOf !== app.get('threads')) rows.lanes = this.#lanes.map((lane) => lane.of(profile, filter.threads));
    this.#lanesOf = app.get('threads');
    this.#updateMatches();
    this.#updateChart();
    this.#extent.style.height = `${rows.topOf(rows.rows.length)}px`;
    this.#toCalls.hidden = rows.open?.chart.track.isWaiting !== null;
    this.#toRange.disabled = !chosenRange(app);
    this.#toWhole.disabled = !app.get('span');
    this.#paint();
    const { axis } = rows;
    this.#status.textContent = [
      this.#threads.length && counted(rows.rows.length, 'thread'),
      filter.threads && `${filter.threads.length} chosen`,
      `showing ${axis.textOf(axis.from)} – ${axis.textOf(axis.to)}`,
    ].filter(Boolean).join(' · ');
  }

  #updateMatches() {
    const { profile } = this.#app;
    const text = this.#app.get('q').trim();
    if (text === this.#search) return;
    this.#search = text;
    const funcs = text ? matchingFunctions(profile, text) : null;
    this.#rows.matches = funcs && { funcs, stacks: StackIndex.of(profile).goingThrough(funcs) };
  }

  /** Unless one was chosen, the busiest thread is open if it has traced calls or there is room. */
  #updateChart() {
    const rows = this.#rows;
    const wanted = this.#app.get('stacks');
    const isOpenAnyway = this.#threads.length === 1 || this.#calls[rows.rows[0]?.thread];
    const row = rows.rows.findIndex(({ thread }) => (wanted ? String(thread) === wanted : isOpenAnyway));
    const track = row >= 0 && (this.#calls[rows.rows[row].thread] ?? rows.rows[row].track);
    rows.open = track ? { row, chart: rows.open?.chart.track.time === track.time ? rows.open.chart : new StackChart(this.#app.profile, track) } : null;
  }

  #paint() {
    const { clientWidth, clientHeight, scrollTop } = this.#scroller;
    this.#tooltip.hide();
    this.#surface.begin(clientWidth, clientHeight);
    this.#rows.scrollTop = scrollTop;
    this.#rows.paint(this.#span);
    this.#range.show();
  }

  /** @param {WheelEvent} event */
  #wheel(event) {
    const { axis, headHeight } = this.#rows;
    const { x, y } = this.#surface.pointOf(event);
    const sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY) ? event.deltaX : event.shiftKey ? event.deltaY : 0;
    if (sideways) this.#pan(sideways / axis.width);
    else if (event.ctrlKey || event.metaKey || y < headHeight) this.#zoom(2 ** Math.max(-0.5, Math.min(0.5, event.deltaY / 60)), axis.timeAt(x));
    else return;
    event.preventDefault();
  }

  /** @param {MouseEvent} event */
  #hover(event) {
    if (this.#range.isDragging) return this.#tooltip.hide();
    const point = this.#surface.pointOf(event);
    const { tip, func = -1 } = targetAt(this.#app.profile, this.#rows, point);
    const isLink = func >= 0 || (tip && point.x < this.#rows.axis.left);
    this.#surface.canvas.style.cursor = this.#range.endOpposite(point.x) !== undefined ? 'ew-resize' : isLink ? 'pointer' : '';
    this.#tooltip.show(event, tip);
  }

  /** @param {MouseEvent} event */
  #click(event) {
    const [app, rows] = [this.#app, this.#rows];
    const point = this.#surface.pointOf(event);
    const { row } = rows.at(point.y);
    if (point.x >= rows.axis.left) {
      const { func = -1 } = targetAt(app.profile, rows, point);
      if (func >= 0 && func < app.profile.facts.realFuncCount) app.openFunction(func);
      else app.setRange(null);
    } else if (row !== undefined) {
      const anchor = event.shiftKey && rows.cursor >= 0 ? rows.cursor : row;
      const threads = rows.rows.slice(Math.min(anchor, row), Math.max(anchor, row) + 1).map(({ thread }) => thread);
      rows.cursor = anchor;
      if (point.x < CARET_WIDTH) this.#toggleStacks();
      else if (event.ctrlKey || event.metaKey) this.#toggleThread();
      else app.setThreads(String(app.filter.threads) === String(threads) ? null : threads);
    }
  }

  #toggleStacks() {
    const { rows, cursor, open } = this.#rows;
    if (rows[cursor]) this.#app.set({ stacks: open?.row === cursor ? 'none' : rows[cursor].thread });
  }

  #toggleThread() {
    const row = this.#rows.rows[this.#rows.cursor];
    const chosen = new Set(this.#app.filter.threads);
    if (row && !chosen.delete(row.thread)) chosen.add(row.thread);
    this.#app.setThreads([...chosen]);
  }

  /** @param {number} step */
  #moveCursor(step) {
    const rows = this.#rows;
    const { scrollTop, clientHeight } = this.#scroller;
    rows.cursor = Math.max(0, Math.min(rows.rows.length - 1, rows.cursor + step));
    const top = rows.topOf(rows.cursor);
    this.#scroller.scrollTop = Math.max(Math.min(scrollTop, top - rows.headHeight), top + THREAD_HEIGHT - clientHeight);
    this.#paint();
  }

  /** @param {KeyboardEvent} event */
  onKey({ key, target }) {
    const page = this.#scroller.clientHeight - this.#rows.headHeight - THREAD_HEIGHT;
    /** @type {Record<string, (() => unknown) | undefined>} */
    const actions = {
      ArrowLeft: () => this.#pan(-0.2),
      ArrowRight: () => this.#pan(0.2),
      ArrowUp: () => this.#moveCursor(-1),
      ArrowDown: () => this.#moveCursor(1),
      Home: () => this.#moveCursor(-Infinity),
      End: () => this.#moveCursor(Infinity),
      PageUp: () => this.#scroller.scrollBy(0, -page),
      PageDown: () => this.#scroller.scrollBy(0, page),
      '+': () => this.#zoom(0.5),
      '=': () => this.#zoom(0.5),
      '-': () => this.#zoom(2),
      0: () => this.#app.set({ span: null }),
      c: () => this.#zoomToOpen(),
      z: () => this.#zoomToRange(),
      r: () => chooseRange(this.#app, this.#span),
      ' ': () => this.#toggleThread(),
      Enter: () => target instanceof HTMLInputElement || this.#toggleStacks(),
    };
    actions[key]?.();
    return key in actions;
  }
}

/** @type {View} */
export const timeline = {
  id: 'timeline',
  title: 'Timeline',
  searchHint: 'Highlight functions',
  keys: [
    ['+ - 0', 'Zoom in, out, or to the whole run'],
    ['← →', 'Earlier or later'],
    ['r', 'Make what is in sight the range'],
    ['z', 'Zoom to the range'],
    ['↑ ↓ Home End', 'Move from thread to thread'],
    ['Space', 'Add the thread to the filter, or take it out'],
    ['Enter', "Show or hide the thread's stacks"],
    ['c', 'Zoom to those stacks'],
  ],
  isAvailable: ({ profile }) => profile.facts.durationNs > 0 && (profile.samples.count > 0 || profile.has('marks') || profile.has('moments')),
  async mount(element, app) {
    const { profile } = app;
    const calls = callTracks(profile, profile.has('moments') ? await profile.section('moments') : null);
    return new Timeline(element, app, calls, await Lane.all(profile));
  },
};
