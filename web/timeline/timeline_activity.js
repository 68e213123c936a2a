// How busy some threads were in each column of pixels, stacked by tier.
import { TOP } from '../data/profile.js';
import { tierRank, tierToken } from '../ui/theme.js';
import { firstFrom } from './axis.js';

/** @import { Surface } from '../canvas/surface.js' */
/** @import { Profile } from '../data/profile.js' */
/** @import { Filter } from '../data/weights.js' */
/** @import { Axis } from './axis.js' */
/** @import { Track } from './timeline_track.js' */

const FAINT_ALPHA = 90;

/** A column with a sample or two is noise, so it shares with its neighbours: this many samples'
 * time to each side, or this many pixels if that is less. Samples that are wider stay apart. */
const BLUR_SAMPLES = 10;
const BLUR_PIXELS = 6;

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
    for (const track of tracks) this.#add(track, profile.stacks.tier, axis, state, isHit);
    const sampleWidth = (tracks[0]?.period ?? 0) / axis.nsPerPixel;
    const radius = Math.round((Math.min(BLUR_PIXELS, BLUR_SAMPLES * sampleWidth) * columns) / axis.width);
    if (radius > 1 && sampleWidth < BLUR_PIXELS / 2) this.#blur(radius);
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
    const { busy, columns, layers } = this;
    const { time, stack, isWaiting } = track;
    const scale = columns / (to - from);
    const unwanted = isWaiting ? { any: -1, running: 1, waiting: 0 }[state] : -1;
    const tierCount = this.tiers.length;
    for (let i = Math.max(0, firstFrom(time, from) - 1), end = firstFrom(time, to); i < end; i++) {
      const waits = isWaiting ? isWaiting[i] : 0;
      if (waits === unwanted || stack[i] === TOP) continue;
      const layer = waits ? layers - 1 : tier[stack[i]] + (isHit && !isHit[stack[i]] ? tierCount : 0);
      const right = Math.min(columns, (track.endOf(i) - from) * scale);
      for (let left = Math.max(0, (time[i] - from) * scale); left < right; ) {
        const column = left | 0;
        busy[column * layers + layer] += Math.min(right, column + 1) - left;
        left = column + 1;
      }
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
