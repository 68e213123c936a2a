// What a thread was doing over time: its samples, or the moments at which its traced calls changed.
import { TOP } from '../data/profile.js';
import { oncePer } from '../data/weights.js';
import { firstFrom } from './axis.js';

/** @import { Profile } from '../data/profile.js' */
/** @import { Section } from '../data/section.js' */

const LONGEST_BRIDGE_NS = 30e6;

export class Track {
  /**
   * @param {Float64Array} time @param {Int32Array} stack
   * @param {Int32Array | null} isWaiting Null for traced calls.
   * @param {number} period What a sample stands for.
   */
  constructor(time, stack, isWaiting, period) {
    this.time = time;
    this.stack = stack;
    this.isWaiting = isWaiting;
    this.period = period;
    /** Samples jitter, so one lasts until the next unless a whole one is missing between them. */
    this.longest = isWaiting ? 1.9 * period : Infinity;
  }

  /** The same, in which a sample's stack goes on while the thread waits its turn for a processor. */
  bridged() {
    const track = new Track(this.time, this.stack, this.isWaiting, this.period);
    track.longest = Math.max(this.longest, LONGEST_BRIDGE_NS);
    return track;
  }

  /** @param {number} i */
  endOf(i) {
    const { time } = this;
    return i + 1 < time.length && time[i + 1] - time[i] < this.longest ? time[i + 1] : time[i] + this.period;
  }

  /** The entry that covers a time, or -1. @param {number} time */
  at(time) {
    const i = firstFrom(this.time, Math.floor(time) + 1) - 1;
    return i >= 0 && time < this.endOf(i) && this.stack[i] !== TOP ? i : -1;
  }
}

/** For each thread; undefined if it has no samples. */
export const sampleTracks = oncePer((/** @type {Profile} */ { threads: { count, firstSample }, samples, facts }) => {
  return Array.from({ length: count }, (_, thread) => {
    const ends = [firstSample[thread], firstSample[thread + 1]];
    if (ends[0] === ends[1]) return undefined;
    const time = samples.time.subarray(...ends);
    const period = facts.periodNs || usualGap(time) || facts.durationNs / samples.count;
    return new Track(time, samples.stack.subarray(...ends), samples.isWaiting.subarray(...ends), period);
  });
});

/** For samples that were not taken by a clock. @param {Float64Array} time */
function usualGap(time) {
  const gaps = time.slice(1, 1000).map((later, i) => later - time[i]).sort();
  return gaps[gaps.length >> 1];
}

/** For each thread that has moments. @param {Profile} profile @param {Section | null} section */
export function callTracks({ paths }, section) {
  /** @type {(Track | undefined)[]} */
  const tracks = [];
  if (!section) return tracks;
  const thread = section.ids('moments.thread');
  const time = section.numbers('moments.time');
  const stack = section.ids('moments.path').map((path) => paths.stack[path]);
  for (let start = 0, end = 0; start < thread.length; start = end) {
    end = firstFrom(thread, thread[start] + 1);
    tracks[thread[start]] = new Track(time.subarray(start, end), stack.subarray(start, end), null, 0);
  }
  return tracks;
}
