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

/**
 * Computes once for each object that it is given.
 * @template {object} Key @template T @param {(key: Key) => T} compute @returns {(key: Key) => T}
 */
export function oncePer(compute) {
  /** @type {WeakMap<Key, T>} */
  const values = new WeakMap();
  return (key) => /** @type {T} */ ((values.has(key) ? values : values.set(key, compute(key))).get(key));
}

/** The stacks that end in each function, as linked lists that 0 ends. */
export const stacksByFunction = oncePer((/** @type {Profile} */ { stacks: { count, node }, nodes: { func }, functions }) => {
  const first = new Int32Array(functions.count);
  const next = new Int32Array(count);
  for (let stack = 1; stack < count; stack++) {
    next[stack] = first[func[node[stack]]];
    first[func[node[stack]]] = stack;
  }
  return { first, next };
});

/** For each node, 1 unless its function is also above it. */
const outermostNodes = oncePer((/** @type {Profile} */ { nodes: { count, func, end }, functions }) => {
  const isOutermost = new Uint8Array(count);
  const coveredUpTo = new Int32Array(functions.count);
  for (let node = 1; node < count; node++) {
    if (node < coveredUpTo[func[node]]) continue;
    isOutermost[node] = 1;
    coveredUpTo[func[node]] = end[node];
  }
  return isOutermost;
});

/** @param {Profile} profile @param {Float64Array} stackSelf @param {Float64Array} stackTotal */
function sumByNode({ nodes: { count }, stacks: { node: nodeOf } }, stackSelf, stackTotal) {
  const [self, total, stack] = [new Float64Array(count), new Float64Array(count), new Int32Array(count)];
  for (let i = 0; i < nodeOf.length; i++) {
    const node = nodeOf[i];
    self[node] += stackSelf[i];
    total[node] += stackTotal[i];
    if (!stack[node] || stackTotal[i] > stackTotal[stack[node]]) stack[node] = i;
  }
  return { self, total, stack };
}

/** @param {Profile} profile @param {{self: Float64Array, total: Float64Array}} nodes */
function sumByFunction(profile, { self: nodeSelf, total: nodeTotal }) {
  const { func } = profile.nodes;
  const isOutermost = outermostNodes(profile);
  const [self, total] = [new Float64Array(profile.functions.count), new Float64Array(profile.functions.count)];
  for (let node = 1; node < func.length; node++) {
    if (!nodeTotal[node]) continue;
    self[func[node]] += nodeSelf[node];
    total[func[node]] += nodeTotal[node] * isOutermost[node];
  }
  return { self, total };
}

export class Weights {
  /** @param {Profile} profile @param {Filter} filter @param {Float64Array} [stackSelf] If it is known. */
  constructor(profile, filter, stackSelf) {
    this.profile = profile;
    this.filter = filter;
    this.stackSelf = stackSelf ?? new Float64Array(profile.stacks.count);
    this.byThread = new Float64Array(profile.threads.count);
    const keeps = new Uint8Array(profile.threads.count).fill(filter.threads ? 0 : 1);
    for (const thread of filter.threads ?? []) keeps[thread] = 1;
    /** For each thread, 1 if the filter keeps it. */
    this.keepsThread = keeps;
    if (!stackSelf) this.#weigh();
    /** All that is kept. Percentages are of this. */
    this.sum = stackSelf ? this.stackTotal()[TOP] : this.byThread.reduce((a, b) => a + b, 0);
  }

  #weigh() {
    const { profile, filter, keepsThread, byThread } = this;
    if (filter.metric !== 'samples') return this.#weighPaths(profile.paths[filter.metric]);
    for (let thread = 0; thread < byThread.length; thread++)
      if (keepsThread[thread]) byThread[thread] = countSamples(profile, filter, this.stackSelf, thread);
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

  /** Only the weight that ends in some nodes. It has no `byThread`. @param {Uint8Array} keepsNode */
  narrowed(keepsNode) {
    const { node } = this.profile.stacks;
    const self = this.stackSelf.slice();
    for (let stack = 1; stack < self.length; stack++) self[stack] *= keepsNode[node[stack]];
    return new Weights(this.profile, this.filter, self);
  }

  stackTotal = once(() => withDescendants(this.stackSelf, this.profile.stacks.parent));

  /** Self weight for each of `profile.tiers`. */
  byTier = once(() => sumBy(this.stackSelf, this.profile.stacks.tier, this.profile.tiers.length));

  /** For each node. `stack` is its heaviest, whose tier and inlining stand for the node's. */
  nodes = once(() => sumByNode(this.profile, this.stackSelf, this.stackTotal()));

  /** For each function. Recursion counts once in its total. */
  functions = once(() => sumByFunction(this.profile, this.nodes()));

  /**
   * How a function's own weight is split among `profile.tiers`; if it has none, its calls' weight.
   * @param {number} func
   */
  tiersOf(func) {
    const { first, next } = stacksByFunction(this.profile);
    const weights = this.functions().self[func] ? this.stackSelf : this.stackTotal();
    const sums = new Float64Array(this.profile.tiers.length);
    for (let stack = first[func]; stack; stack = next[stack]) sums[this.profile.stacks.tier[stack]] += weights[stack];
    return sums;
  }
}
