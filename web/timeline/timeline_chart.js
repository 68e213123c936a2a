// A thread's stacks over time: a span for each call, or for each run of samples that share a frame.
import { TOP } from '../data/profile.js';
import { StackIndex } from '../data/stack_index.js';
import { tierToken } from '../ui/theme.js';

/** @import { Surface } from '../canvas/surface.js' */
/** @import { Profile } from '../data/profile.js' */
/** @import { Axis } from './axis.js' */
/** @import { Track } from './timeline_track.js' */

export const LEVEL_HEIGHT = 17;

export class StackChart {
  /** @param {Profile} profile @param {Track} track */
  constructor(profile, track) {
    this.profile = profile;
    this.track = track.bridged();
    this.index = StackIndex.of(profile);
    this.levels = track.stack.reduce((most, stack) => Math.max(most, this.index.depth[stack]), 0);
  }

  /**
   * Each column of pixels shows the stack at its middle, so the cost does not grow with the run.
   * @param {Surface} surface @param {Axis} axis @param {number} top @param {Uint8Array | null} matches For each function.
   */
  paint(surface, axis, top, matches) {
    const { track, index, profile } = this;
    const deepest = Math.min(this.levels, Math.ceil((surface.height - top) / LEVEL_HEIGHT));
    const stacks = new Int32Array(axis.width + 1);
    for (let x = 0; x < axis.width; x++) stacks[x] = track.stack[track.at(axis.timeAt(axis.left + x + 0.5))] ?? TOP;
    surface.setFont(11);
    for (let depth = deepest; depth > 0 && top + depth * LEVEL_HEIGHT > 0; depth--) {
      const y = top + (depth - 1) * LEVEL_HEIGHT;
      for (let x = 0; x < axis.width; x++) stacks[x] = index.cutTo(stacks[x], depth);
      for (let left = 0, right = 1; left < axis.width; left = right++) {
        const stack = stacks[left];
        while (right < axis.width && stacks[right] === stack) right++;
        if (index.depth[stack] !== depth) continue;
        const isDimmed = matches && !matches[index.func[stack]];
        const width = right - left - (right - left > 3 ? 1 : 0);
        surface.fill(tierToken(profile.tiers[profile.stacks.tier[stack]]), axis.left + left, y, width, LEVEL_HEIGHT - 1, isDimmed ? 0.25 : 1);
        if (width > 24)
          surface.writeName(isDimmed ? '--faint' : '--tier-text', profile.functions.name[index.func[stack]], axis.left + left + 3, y + LEVEL_HEIGHT / 2 - 0.5, width - 5);
      }
    }
  }

  /** The span that covers a time at a depth, from 1; or null. @param {number} time @param {number} depth */
  spanAt(time, depth) {
    const { track, index } = this;
    const found = track.at(time);
    if (found < 0 || index.depth[track.stack[found]] < depth) return null;
    const stack = index.cutTo(track.stack[found], depth);
    /** @param {number} i @param {number} earlier */
    const goesOn = (i, earlier) => track.endOf(earlier) === track.time[earlier + 1] && index.cutTo(track.stack[i], depth) === stack;
    let [first, last] = [found, found];
    while (first > 0 && goesOn(first - 1, first - 1)) first--;
    while (last + 1 < track.time.length && goesOn(last + 1, last)) last++;
    return {
      func: index.func[stack],
      tier: this.profile.tiers[this.profile.stacks.tier[stack]],
      from: track.time[first],
      to: track.endOf(last),
      entries: last - first + 1,
      /** Only a thread's latest calls are kept, so it may have begun earlier or ended later. */
      isOpenEnded: first === 0 || last === track.time.length - 1,
    };
  }
}
