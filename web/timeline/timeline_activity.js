// How busy some threads were in each column of pixels, stacked by tier.
import { TOP } from '../data/profile.js';
import { oncePer } from '../data/weights.js';
import { tierRank, tierToken } from '../ui/theme.js';
import { Axis, firstFrom } from './axis.js';

/** @import { Surface } from '../canvas/surface.js' */
/** @import { Profile } from '../data/profile.js' */
/** @import { Filter } from '../data/weights.js' */
/** @import { Track } from './timeline_track.js' */

const FAINT_ALPHA = 90;

/** A column with a sample or two is noise, so it shares with its neighbours: this many samples'
 * time to each side, or this many pixels if that is less. Samples that are wider stay apart. */
const BLUR_SAMPLES = 10;
const BLUR_PIXELS = 6;

/** In short loops the look-ups of stacks overlap, and the browser optimizes sooner than in one long one. */
const BATCH = 4096;
const batchLayers = new Int32Array(BATCH);

/** A long track is added up once into fine columns, which serve every picture that is at least twice as coarse. */
const SUMMARIZED_SAMPLES = 50_000;
const SUMMARY_COLUMNS = 6144;

/** @type {(track: Track) => Partial<Record<Filter['state'], Activity>>} */
const summariesOf = oncePer(() => ({}));

/** @param {Profile} profile @param {Track} track @param {Filter['state']} state @returns {Activity} */
function summaryOf(profile, track, state) {
  const kept = profile.hasWaiting ? state : 'any';
  const axis = new Axis({ from: 0, to: profile.facts.durationNs }, 0, SUMMARY_COLUMNS);
  return (summariesOf(track)[kept] ??= new Activity(profile, [track], axis, SUMMARY_COLUMNS, kept, null));
}

export class Activity {
  /**
   * @param {Profile} profile @param {Track[]} tracks @param {Axis} axis @param {number} columns
   * @param {Filter['state']} state
   * @param {Uint8Array | null} isHit For each stack. Those that the search misses are faint.
   */
  constructor(profile, tracks, axis, columns, state, isHit) {
    this.tiers = profile.tiers;
    this.columns = columns;
    /** One for each tier, then the same for what is faint, and then one for waiting. */
    this.layers = 2 * profile.tiers.length + 1;
    /** In threads: 1 is one thread for the whole of a column. */
    this.busy = new Float32Array(columns * this.layers);
    const { durationNs } = profile.facts;
    const isCoarse = !isHit && (axis.to - axis.from) / columns >= (2 * durationNs) / SUMMARY_COLUMNS;
    for (const track of tracks) {
      if (isCoarse && track.time.length > SUMMARIZED_SAMPLES) this.#addSummary(summaryOf(profile, track, state), durationNs, axis);
      else this.#add(track, profile.stacks.tier, axis, state, isHit);
    }
    const sampleWidth = (tracks[0]?.period ?? 0) / axis.nsPerPixel;
    const radius = Math.round((Math.min(BLUR_PIXELS, BLUR_SAMPLES * sampleWidth) * columns) / axis.width);
    if (radius > 1 && sampleWidth < BLUR_PIXELS / 2) this.#blur(radius);
  }

  /** @param {Activity} summary @param {number} durationNs @param {Axis} axis */
  #addSummary({ busy: fine }, durationNs, { from, to }) {
    const { busy, columns, layers } = this;
    const width = (durationNs / SUMMARY_COLUMNS) * (columns / (to - from));
    const offset = (from * columns) / (to - from);
    for (let i = 0; i < SUMMARY_COLUMNS; i++) {
      const right = Math.min(columns, (i + 1) * width - offset);
      for (let left = Math.max(0, i * width - offset), column = left | 0; left < right; left = ++column) {
        const overlap = Math.min(right, column + 1) - left;
        for (let layer = 0; layer < layers; layer++) busy[column * layers + layer] += overlap * fine[i * layers + layer];
      }
    }
  }

  /** @param {number} radius */
  #blur(radius) {
    const { busy, columns, layers } = this;
    const blurred = new Float32Array(busy.length);
    for (let column = 0; column < columns; column++) {
      for (let layer = 0; layer < layers; layer++) {
        const amount = busy[column * layers + layer];
        for (let step = 1 - radius; amount && step < radius; step++) {
          const to = column + step;
          const reflected = to < 0 ? -1 - to : to >= columns ? 2 * columns - 1 - to : to;
          blurred[reflected * layers + layer] += (amount * (radius - Math.abs(step))) / radius ** 2;
        }
      }
    }
    this.busy = blurred;
  }

  /** @param {Track} track @param {Int32Array} tier @param {Axis} axis @param {Filter['state']} state @param {Uint8Array | null} isHit */
  #add(track, tier, { from, to }, state, isHit) {
    const { time, stack, isWaiting } = track;
    const unwanted = isWaiting ? { any: -1, running: 1, waiting: 0 }[state] : -1;
    const [first, end] = [Math.max(0, firstFrom(time, from) - 1), firstFrom(time, to)];
    for (let at = first; at < end; at += BATCH) {
      const count = Math.min(BATCH, end - at);
      this.#findLayers(stack.subarray(at, at + count), isWaiting?.subarray(at, at + count), unwanted, tier, isHit);
      this.#spread(track, at, count, from, this.columns / (to - from));
    }
  }

  /** @param {Int32Array} stack @param {Int32Array | undefined} isWaiting @param {number} unwanted @param {Int32Array} tier @param {Uint8Array | null} isHit */
  #findLayers(stack, isWaiting, unwanted, tier, isHit) {
    const tierCount = this.tiers.length;
    for (let i = 0; i < stack.length; i++) {
      const waits = isWaiting ? isWaiting[i] : 0;
      if (waits === unwanted || stack[i] === TOP) batchLayers[i] = -1;
      else batchLayers[i] = waits ? 2 * tierCount : tier[stack[i]] + (isHit && !isHit[stack[i]] ? tierCount : 0);
    }
  }

  /** @param {Track} track @param {number} first @param {number} count @param {number} from @param {number} scale */
  #spread(track, first, count, from, scale) {
    const { busy, columns, layers } = this;
    const { time } = track;
    for (let i = 0; i < count; i++) {
      const layer = batchLayers[i];
      if (layer < 0) continue;
      const right = Math.min(columns, (track.endOf(first + i) - from) * scale);
      let left = Math.max(0, (time[first + i] - from) * scale);
      let column = left | 0;
      for (; column + 1 < right; left = ++column) busy[column * layers + layer] += column + 1 - left;
      if (left < right) busy[column * layers + layer] += right - left;
    }
  }

  /** How many threads were busy, or waiting, in a column. @param {number} column */
  sumAt(column) {
    let sum = 0;
    for (let layer = 0; layer < this.layers; layer++) sum += this.busy[column * this.layers + layer];
    return sum;
  }

  /** Pixels are set one by one: a canvas is slow to fill so many small shapes.
   * @param {Surface} surface @param {number} height In pixels of the screen. @param {number} full The threads that fill it. */
  picture(surface, height, full) {
    const { busy, columns, layers, tiers } = this;
    /** @param {string} token @param {number} alpha */
    const pixelOf = (token, alpha) => {
      const rgb = parseInt(surface.colour(token).slice(1), 16);
      return new Uint32Array(Uint8Array.of(rgb >> 16, rgb >> 8, rgb, alpha).buffer)[0];
    };
    const ranked = [...tiers.keys()].sort((a, b) => tierRank(tiers[a]) - tierRank(tiers[b]));
    const order = [...ranked, ...ranked.map((tier) => tier + tiers.length), layers - 1];
    const colours = [255, FAINT_ALPHA].flatMap((alpha) => tiers.map((tier) => pixelOf(tierToken(tier), alpha)));
    colours.push(pixelOf('--tier-unknown', FAINT_ALPHA));
    const image = new ImageData(columns, height);
    const pixels = new Uint32Array(image.data.buffer);
    for (let column = 0; column < columns; column++) {
      for (let i = 0, sum = 0, filled = 0; i < layers; i++) {
        const amount = busy[column * layers + order[i]];
        if (!amount) continue;
        sum += amount;
        const reach = Math.min(height, Math.max(1, Math.round((sum * height) / full)));
        for (; filled < reach; filled++) pixels[(height - 1 - filled) * columns + column] = colours[order[i]];
      }
    }
    const canvas = new OffscreenCanvas(columns, height);
    canvas.getContext('2d')?.putImageData(image, 0, 0);
    return canvas;
  }
}
