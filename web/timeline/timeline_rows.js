// The timeline's picture: an axis and the lanes of marks, which stay, over threads, which scroll.
import { amount, count } from '../ui/format.js';
import { Axis, AXIS_HEIGHT } from './axis.js';
import { Activity } from './timeline_activity.js';
import { LEVEL_HEIGHT } from './timeline_chart.js';

/** @import { App } from '../app.js' */
/** @import { Surface } from '../canvas/surface.js' */
/** @import { Span } from './axis.js' */
/** @import { StackChart } from './timeline_chart.js' */
/** @import { Lane } from './timeline_marks.js' */
/** @import { Track } from './timeline_track.js' */

export const THREAD_HEIGHT = 34;
export const CARET_WIDTH = 24;
const LANE_HEIGHT = 26;
const PADDING = 3;
const KEPT_PICTURES = 100;

/** @typedef {{thread: number, track?: Track, gc?: Lane}} ThreadRow */

export class TimelineRows {
  axis = new Axis({ from: 0, to: 1 }, 0, 1);
  /** @type {Lane[]} */
  lanes = [];
  /** @type {ThreadRow[]} */
  rows = [];
  /** @type {{row: number, chart: StackChart} | null} The thread whose stacks are shown below it. */
  open = null;
  /** @type {{funcs: Uint8Array, stacks: Uint8Array} | null} */
  matches = null;
  cursor = -1;
  scrollTop = 0;
  /** @type {Map<Track, OffscreenCanvas>} */
  #pictures = new Map();
  #look = '';
  #app;
  #surface;

  /** @param {App} app @param {Surface} surface */
  constructor(app, surface) {
    this.#app = app;
    this.#surface = surface;
  }

  get headHeight() {
    return AXIS_HEIGHT + this.lanes.length * LANE_HEIGHT;
  }

  get #chartHeight() {
    return this.open ? this.open.chart.levels * LEVEL_HEIGHT + 2 * PADDING : 0;
  }

  /** Where a row begins, before scrolling. @param {number} row */
  topOf(row) {
    return this.headHeight + row * THREAD_HEIGHT + (this.open && row > this.open.row ? this.#chartHeight : 0);
  }

  /** What is at a height of the canvas. @param {number} y @returns {{lane?: Lane, row?: number, depth?: number}} */
  at(y) {
    if (y < this.headHeight) return { lane: this.lanes[Math.floor((y - AXIS_HEIGHT) / LANE_HEIGHT)] };
    const inChart = this.open ? y + this.scrollTop - this.topOf(this.open.row) - THREAD_HEIGHT : -1;
    if (inChart >= 0 && inChart < this.#chartHeight) return { depth: Math.floor(inChart / LEVEL_HEIGHT) + 1 };
    const row = Math.floor((y + this.scrollTop - this.headHeight - (inChart >= 0 ? this.#chartHeight : 0)) / THREAD_HEIGHT);
    return row < this.rows.length ? { row } : {};
  }

  /** @param {Span} span */
  paint(span) {
    const surface = this.#surface;
    const app = this.#app;
    const gutter = Math.round(Math.min(230, Math.max(140, surface.width * 0.3)));
    const axis = (this.axis = new Axis(span, gutter, surface.width - gutter - 8));
    const { filter } = app;
    const look = JSON.stringify([axis, surface.scale, surface.colour('--surface'), filter.state, app.get('q')]);
    if (look !== this.#look || this.#pictures.size > KEPT_PICTURES) this.#pictures.clear();
    this.#look = look;

    for (let row = 0; row < this.rows.length; row++) {
      const y = this.topOf(row) - this.scrollTop;
      if (y > -THREAD_HEIGHT && y < surface.height) this.#paintThread(row, y);
    }
    this.open?.chart.paint(surface, axis, this.topOf(this.open.row) + THREAD_HEIGHT - this.scrollTop, this.matches?.funcs ?? null);

    surface.fill('--surface', 0, 0, surface.width, this.headHeight);
    axis.paint(surface, 0);
    this.lanes.forEach((lane, i) => {
      const y = AXIS_HEIGHT + i * LANE_HEIGHT;
      surface.fill('--border', 0, y, surface.width, 1, 0.6);
      surface.fill(lane.token, 9, y + LANE_HEIGHT / 2 - 3, 6, 6);
      this.#paintLabel(lane.title, count(lane.countOf(lane.within(filter))), y + LANE_HEIGHT / 2, '--text');
      lane.paint(surface, axis, y + PADDING + 1, LANE_HEIGHT - 2 * PADDING);
    });
    surface.fill('--border', 0, this.headHeight - 1, surface.width, 1);
  }

  /** @param {string} text @param {string} figure @param {number} y @param {string} ink */
  #paintLabel(text, figure, y, ink) {
    const surface = this.#surface;
    surface.setFont(12);
    const figureLeft = this.axis.left - 10 - surface.context.measureText(figure).width;
    surface.write('--faint', figure, figureLeft, y);
    surface.write(ink, text, CARET_WIDTH, y, figureLeft - CARET_WIDTH - 6);
  }

  /** @param {number} row @param {number} y */
  #paintThread(row, y) {
    const [surface, axis] = [this.#surface, this.axis];
    const { profile, weights: { filter, keepsThread, byThread } } = this.#app;
    const { threads, processes } = profile;
    const { thread, track, gc } = this.rows[row];
    const isKept = keepsThread[thread];
    const height = THREAD_HEIGHT - 2 * PADDING;
    if (filter.threads && isKept) surface.fill('--selection', 0, y, axis.left - 4, THREAD_HEIGHT);
    if (row === this.cursor) surface.outline('--accent', 0, y, axis.left - 4, THREAD_HEIGHT);
    this.#paintLabel(threads.name[thread] || 'thread', isKept ? amount(filter.metric, byThread[thread]) : '', y + 11, isKept ? '--text' : '--faint');
    surface.setFont(11);
    const process = threads.process[thread];
    const owner = processes.pid.length > 1 ? ` in ${processes.name[process]} ${processes.pid[process]}` : '';
    surface.write('--faint', `${threads.tid[thread]}${owner}`, CARET_WIDTH, y + 24, axis.left - CARET_WIDTH - 10);
    surface.fill('--background', axis.left, y + PADDING, axis.width, height);
    if (track) {
      surface.write('--faint', this.open?.row === row ? '▾' : '▸', 9, y + 11);
      surface.context.globalAlpha = isKept ? 1 : 0.3;
      surface.place(this.#pictureOf(track, height), axis.left, y + PADDING);
      surface.context.globalAlpha = 1;
    }
    gc?.paint(surface, axis, y + PADDING, track ? 5 : height);
  }

  /** @param {Track} track @param {number} height */
  #pictureOf(track, height) {
    const [surface, axis, { profile, filter }] = [this.#surface, this.axis, this.#app];
    const picture = this.#pictures.get(track) ??
      new Activity(profile, [track], axis, surface.pixels(axis.width), filter.state, this.matches?.stacks ?? null).picture(surface, surface.pixels(height), 1);
    this.#pictures.set(track, picture);
    return picture;
  }
}
