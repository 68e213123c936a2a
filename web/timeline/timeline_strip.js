// The whole run in small, above every view.
import { Surface } from '../canvas/surface.js';
import { tipTable, tipTitle, Tooltip } from '../canvas/tooltip.js';
import { h } from '../ui/dom.js';
import { percent } from '../ui/format.js';
import { tierLabel, tierShares } from '../ui/parts.js';
import { Axis, AXIS_HEIGHT } from './axis.js';
import { Activity } from './timeline_activity.js';
import { Lane } from './timeline_marks.js';
import { RangePicker } from './timeline_range.js';
import { sampleTracks } from './timeline_track.js';

/** @import { App, View } from '../app.js' */

const MARGIN = 8;
const ACTIVITY_HEIGHT = 30;
const LANE_HEIGHT = 5;

class Strip {
  #surface = new Surface('Activity over time. Drag to choose a range.');
  #tooltip = new Tooltip();
  #axis = new Axis({ from: 0, to: 1 }, 0, 1);
  /** @type {Activity | undefined} */
  #activity;
  /** @type {Lane[]} */
  #keptLanes = [];
  #painted = '';
  #element;
  #app;
  #lanes;
  #tracks;
  #range;

  /** @param {HTMLElement} element @param {App} app @param {Lane[]} lanes */
  constructor(element, app, lanes) {
    this.#element = element;
    this.#app = app;
    this.#lanes = lanes;
    this.#tracks = sampleTracks(app.profile);
    this.#range = new RangePicker(app, this.#surface, () => this.#axis, (event) => this.#click(event));
    const { canvas } = this.#surface;
    element.append(h('div', 'strip', canvas, this.#range.element), this.#tooltip.element);
    canvas.addEventListener('mousemove', (event) => this.#tooltip.show(event, this.#range.isDragging ? null : this.#hover(event)));
    canvas.addEventListener('mouseleave', () => this.#tooltip.hide());
  }

  update() {
    const { threads, state } = this.#app.filter;
    const look = JSON.stringify([threads, state, this.#element.clientWidth, devicePixelRatio, document.documentElement.dataset.theme]);
    if (look !== this.#painted) this.#paint();
    this.#painted = look;
    this.#range.show();
  }

  #paint() {
    const { profile, filter: { threads, state } } = this.#app;
    const surface = this.#surface;
    surface.begin(this.#element.clientWidth, AXIS_HEIGHT + ACTIVITY_HEIGHT + this.#lanes.length * LANE_HEIGHT + 2);
    const axis = (this.#axis = new Axis({ from: 0, to: profile.facts.durationNs }, MARGIN, surface.width - 2 * MARGIN));
    const tracks = [...new Set(threads ?? this.#tracks.keys())].flatMap((thread) => this.#tracks[thread] ?? []);
    // With --wall, idle threads would dwarf the running ones.
    const activity = (this.#activity = new Activity(profile, tracks, axis, surface.pixels(axis.width), state === 'any' ? 'running' : state, null));
    let most = 1;
    for (let column = 0; column < activity.columns; column++) most = Math.max(most, activity.sumAt(column));
    axis.paint(surface, 0);
    surface.fill('--background', axis.left, AXIS_HEIGHT, axis.width, ACTIVITY_HEIGHT);
    surface.place(activity.picture(surface, surface.pixels(ACTIVITY_HEIGHT), most), axis.left, AXIS_HEIGHT);
    this.#keptLanes = this.#lanes.map((lane) => lane.of(profile, threads));
    this.#keptLanes.forEach((lane, i) => lane.paint(surface, axis, AXIS_HEIGHT + ACTIVITY_HEIGHT + i * LANE_HEIGHT + 1, LANE_HEIGHT - 1, true));
  }

  /** @param {MouseEvent} event */
  #marksUnder(event) {
    const { x, y } = this.#surface.pointOf(event);
    const lane = this.#keptLanes[Math.floor((y - AXIS_HEIGHT - ACTIVITY_HEIGHT) / LANE_HEIGHT)];
    const some = lane?.near(this.#axis, x);
    return some?.length ? { lane, some } : null;
  }

  /** @param {MouseEvent} event */
  #click(event) {
    const found = this.#marksUnder(event);
    if (found?.lane.hasFunctions) this.#app.openFunction(found.lane.marks.func[found.some[0]]);
    else this.#app.setRange(null);
  }

  /** @param {MouseEvent} event */
  #hover(event) {
    const { profile } = this.#app;
    const [axis, activity, found] = [this.#axis, this.#activity, this.#marksUnder(event)];
    const { x } = this.#surface.pointOf(event);
    this.#surface.canvas.style.cursor = this.#range.endOpposite(x) === undefined ? '' : 'ew-resize';
    if (found) return found.lane.tip(profile, axis, found.some);
    if (!activity) return null;
    const column = Math.max(0, Math.min(activity.columns - 1, this.#surface.pixels(x - axis.left)));
    const sum = activity.sumAt(column);
    return [
      tipTitle(`${axis.textOf(axis.timeAt(x))} · ${sum.toFixed(1)} threads ${this.#app.filter.state === 'waiting' ? 'waiting' : 'running'}`),
      tipTable(tierShares(profile.tiers, activity.busy.subarray(column * activity.layers)).map(({ tier, amount }) => [tierLabel(tier), percent(Math.min(amount, sum), sum)])),
      h('div', 'hint', 'Drag to filter every view, click to clear'),
    ];
  }
}

/** @type {View} */
export const timelineStrip = {
  id: 'strip',
  title: 'The run',
  isAvailable: ({ profile, filter }) => filter.metric === 'samples' && profile.samples.count > 0 && profile.facts.durationNs > 0,
  mount: async (element, app) => new Strip(element, app, await Lane.all(app.profile)),
};
