// What a filter keeps of a profile, added up by stack, node, function and tier.
import { TOP } from './profile.js';

/** @import { Metric, Profile } from './profile.js' */

/**
 * @typedef {object} Filter
 * @property {Metric} metric
 * @property {number} from Times and the state apply to samples alone: traced calls are sums.
 * @property {number} to It is left out, and Infinity if there is no range.
 * @property {number[] | null} threads Null keeps all.
 * @property {'any' | 'running' | 'waiting'} state
 */

/** @param {Profile} profile @param {Filter} filter @param {Float64Array} self @param {number} thread */
function countSamples(profile, filter, self, thread) {
  const { stack, isWaiting } = profile.samples;
  const unwanted = { any: -1, running: 1, waiting: 0 }[filter.state];
  const end = profile.sampleAt(thread, filter.to);
  let count = 0;
  for (let i = profile.sampleAt(thread, filter.from); i < end; i++) {
    if (isWaiting[i] === unwanted) continue;
    self[stack[i]]++;
    count++;
  }
  return count;
}

/** @param {Float64Array} self @param {Int32Array} parent */
function withDescendants(self, parent) {
  const total = self.slice();
  for (let i = total.length - 1; i > TOP; i--) total[parent[i]] += total[i];
  return total;
}

/** @param {Float64Array} weights @param {Int32Array} keys @param {number} count */
function sumBy(weights, keys, count) {
  const sums = new Float64Array(count);
  for (let i = 1; i < weights.length; i++) sums[keys[i]] += weights[i];
  return sums;
}

/** @template T @param {() => T} compute @returns {() => T} */
export function once(compute) {
  /** @type {T | undefined} */
  let value;
  return () => (value ??= compute());
}

export class Weights {
  /** @param {Profile} profile @param {Filter} filter */
  constructor(profile, filter) {
    this.profile = profile;
    this.filter = filter;
    this.stackSelf = new Float64Array(profile.stacks.count);
    this.byThread = new Float64Array(profile.threads.count);
    const keeps = new Uint8Array(profile.threads.count).fill(filter.threads ? 0 : 1);
    for (const thread of filter.threads ?? []) keeps[thread] = 1;
    /** For each thread, 1 if the filter keeps it. */
    this.keepsThread = keeps;
    if (filter.metric === 'samples') {
      for (let thread = 0; thread < keeps.length; thread++)
        if (keeps[thread]) this.byThread[thread] = countSamples(profile, filter, this.stackSelf, thread);
    } else {
      this.#weighPaths(profile.paths[filter.metric]);
    }
    /** All that is kept. Percentages are of this. */
    this.sum = this.byThread.reduce((a, b) => a + b, 0);
  }

  /** @param {Float64Array} amounts */
  #weighPaths(amounts) {
    const { count, thread, stack } = this.profile.paths;
    for (let i = 0; i < count; i++) {
      if (stack[i] === TOP || !this.keepsThread[thread[i]]) continue;
      this.stackSelf[stack[i]] += amounts[i];
      this.byThread[thread[i]] += amounts[i];
    }
  }

  /** Only the weight that ends in some nodes. `byThread` is not narrowed. @param {Uint8Array} keepsNode */
  narrowed(keepsNode) {
    const result = new Weights(this.profile, this.filter);
    const { node } = this.profile.stacks;
    for (let stack = 1; stack < node.length; stack++) if (!keepsNode[node[stack]]) result.stackSelf[stack] = 0;
    result.sum = result.stackTotal()[TOP];
    return result;
  }

  stackTotal = once(() => withDescendants(this.stackSelf, this.profile.stacks.parent));

  /** Self weight for each of `profile.tiers`. */
  byTier = once(() => sumBy(this.stackSelf, this.profile.stacks.tier, this.profile.tiers.length));

  /** For each node. `stack` is its heaviest, whose tier and inlining stand for the node's. */
  nodes = once(() => {
    const { nodes, stacks } = this.profile;
    const self = sumBy(this.stackSelf, stacks.node, nodes.count);
    const stackTotal = this.stackTotal();
    const stack = new Int32Array(nodes.count);
    for (let i = 1; i < stacks.count; i++) {
      const node = stacks.node[i];
      if (!stack[node] || stackTotal[i] > stackTotal[stack[node]]) stack[node] = i;
    }
    return { self, total: withDescendants(self, nodes.parent), stack };
  });

  /** For each function. Recursion counts once in its total. */
  functions = once(() => {
    const { nodes: { count, func, end }, functions } = this.profile;
    const nodes = this.nodes();
    const total = new Float64Array(functions.count);
    const countedUpTo = new Int32Array(functions.count);
    for (let node = 1; node < count; node++) {
      if (node < countedUpTo[func[node]]) continue;
      total[func[node]] += nodes.total[node];
      countedUpTo[func[node]] = end[node];
    }
    return { self: sumBy(nodes.self, func, functions.count), total };
  });

  /** The stacks that end in each function, as linked lists that 0 ends. */
  #stacksByFunction = once(() => {
    const { stacks, nodes, functions } = this.profile;
    const first = new Int32Array(functions.count);
    const next = new Int32Array(stacks.count);
    for (let stack = 1; stack < stacks.count; stack++) {
      const func = nodes.func[stacks.node[stack]];
      next[stack] = first[func];
      first[func] = stack;
    }
    return { first, next };
  });

  /**
   * How a function's own weight is split among `profile.tiers`; if it has none, its calls' weight.
   * @param {number} func
   */
  tiersOf(func) {
    const { first, next } = this.#stacksByFunction();
    const weights = this.functions().self[func] ? this.stackSelf : this.stackTotal();
    const sums = new Float64Array(this.profile.tiers.length);
    for (let stack = first[func]; stack; stack = next[stack]) sums[this.profile.stacks.tier[stack]] += weights[stack];
    return sums;
  }
}
