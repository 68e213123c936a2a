// Traced calls have no tier. Their frames are coloured by how the calls were entered instead.

/** @import { Section } from '../data/section.js' */
/** @import { Weights } from '../data/weights.js' */

/** Inlined calls count as compiled too. */
export const WAYS = ['interpreted', 'specialized', 'compiled'];

export class Entries {
  /** @param {Section} section */
  constructor(section) {
    this.columns = [...WAYS, 'inlined'].map((way) => section.numbers(`entries.${way}`));
  }

  /** For each stack: its calls in all, in each of the ways, and inlined. @param {Weights} weights */
  under({ profile: { paths, stacks }, keepsThread }) {
    const [all, interpreted, specialized, compiled, inlined] = [paths.calls, ...this.columns].map((calls) => {
      const sums = new Float64Array(stacks.count);
      for (let path = 0; path < paths.count; path++) if (keepsThread[paths.thread[path]]) sums[paths.stack[path]] += calls[path];
      return sums;
    });
    return { all, ways: [interpreted, specialized, compiled.map((calls, stack) => calls + inlined[stack])], inlined };
  }
}
