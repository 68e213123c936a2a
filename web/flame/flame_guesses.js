// Which frames were inferred. In a sample they are the outermost, from the first guess on.
import { TOP } from '../data/profile.js';

/** @import { Profile } from '../data/profile.js' */
/** @import { Section } from '../data/section.js' */
/** @import { StackIndex } from '../data/stack_index.js' */
/** @import { Weights } from '../data/weights.js' */

export class Guesses {
  /** @param {Profile} profile @param {StackIndex} index @param {Section} section */
  constructor({ threads, samples }, index, section) {
    this.thread = section.ids('guesses.thread');
    this.sample = section.ids('guesses.sample').map((nth, i) => threads.firstSample[this.thread[i]] + nth);
    this.sureFrames = section.ids('guesses.sureFrames');
    this.innermost = this.sample.map((sample, i) =>
      index.cutTo(samples.stack[sample], index.depth[samples.stack[sample]] - this.sureFrames[i]));
  }

  /**
   * @param {Weights} weights @param {boolean} isInverted
   * @returns {((stack: number, depth: number) => number) | undefined} In how many samples a stack's
   *   frame is inferred; if inverted, the frame at `depth` from its innermost.
   */
  under({ profile: { samples, stacks }, filter, keepsThread }, isInverted) {
    if (filter.metric !== 'samples') return undefined;
    const unwanted = { any: -1, running: 1, waiting: 0 }[filter.state];
    const kept = [...this.sample.keys()].filter((i) => {
      const time = samples.time[this.sample[i]];
      return keepsThread[this.thread[i]] && time >= filter.from && time < filter.to && samples.isWaiting[this.sample[i]] !== unwanted;
    });
    if (!isInverted) {
      const counts = new Int32Array(stacks.count);
      for (const i of kept) counts[this.innermost[i]]++;
      for (let stack = stacks.count - 1; stack > TOP; stack--) counts[stacks.parent[stack]] += counts[stack];
      return (stack) => counts[stack];
    }
    const first = new Int32Array(stacks.count).fill(-1);
    const next = new Int32Array(this.sample.length);
    for (const i of kept) {
      next[i] = first[samples.stack[this.sample[i]]];
      first[samples.stack[this.sample[i]]] = i;
    }
    return (stack, depth) => {
      let count = 0;
      for (let i = first[stack]; i >= 0; i = next[i]) if (this.sureFrames[i] < depth) count++;
      return count;
    };
  }
}
