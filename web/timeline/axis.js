// The span of time that is in sight, and where a moment falls in it.

/** @import { Surface } from '../canvas/surface.js' */

/** @typedef {{ from: number, to: number }} Span In nanoseconds since the start. `to` is left out. */

export const AXIS_HEIGHT = 20;

export class Axis {
  /** @param {Span} span @param {number} left @param {number} width */
  constructor({ from, to }, left, width) {
    this.from = from;
    this.to = to;
    this.left = left;
    this.width = Math.max(1, Math.floor(width));
    this.nsPerPixel = (to - from) / this.width;
  }

  /** @param {number} time */
  xOf(time) {
    return this.left + (time - this.from) / this.nsPerPixel;
  }

  /** The same, kept within the ends. @param {number} time */
  edgeOf(time) {
    return this.xOf(Math.min(this.to, Math.max(this.from, time)));
  }

  /** @param {number} x */
  timeAt(x) {
    return Math.min(this.to, Math.max(this.from, this.from + (x - this.left) * this.nsPerPixel));
  }

  /** The same, with no more digits than a pixel tells apart. @param {number} x */
  roundTimeAt(x) {
    const step = Math.max(1, 10 ** Math.floor(Math.log10(this.nsPerPixel)));
    const time = this.timeAt(x);
    return time === this.to ? time : Math.round(time / step) * step;
  }

  /** Round times, about 100 pixels apart. */
  ticks() {
    const least = Math.max(1, this.nsPerPixel * 80);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const ticks = [];
    for (let time = Math.ceil(this.from / step) * step; time < this.to; time += step) {
      ticks.push({ x: this.xOf(time), text: momentText(time, step, this.to) });
    }
    return ticks;
  }

  /** @param {Surface} surface @param {number} y */
  paint(surface, y) {
    surface.setFont(11);
    for (const { x, text } of this.ticks()) {
      surface.fill('--border', x, y + 3, 1, AXIS_HEIGHT - 3);
      if (x + 4 + surface.context.measureText(text).width <= this.left + this.width) {
        surface.write('--faint', text, x + 4, y + AXIS_HEIGHT / 2);
      }
    }
  }

  /** A moment, as exactly as a pixel tells it. @param {number} time */
  textOf(time) {
    return momentText(time, this.nsPerPixel, this.to);
  }
}

/** @param {number} time @param {number} step The least difference to show. @param {number} largest */
function momentText(time, step, largest) {
  const [size, unit] = largest >= 1e9 ? [1e9, 's'] : largest >= 1e6 ? [1e6, 'ms'] : [1e3, 'µs'];
  const digits = Math.max(0, Math.ceil(Math.log10(size / Math.max(1, step)) - 1e-9));
  return `${(time / size).toFixed(digits)}${unit}`;
}

/** `span`, moved and if need be shortened to lie within a profile. @param {Span} span @param {number} duration */
export function spanWithin({ from, to }, duration) {
  const SHORTEST = 100;
  const length = Math.round(Math.min(duration, Math.max(SHORTEST, to - from)));
  const start = Math.round(Math.max(0, Math.min(from, duration - length)));
  return { from: start, to: start + length };
}

/** The first index from `low` on whose time is `time` or later.
 * @param {ArrayLike<number>} times @param {number} time */
export function firstFrom(times, time, low = 0, high = times.length) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (times[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}
