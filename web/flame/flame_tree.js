// Stacks merged by function, from the outermost frame or from the innermost. A node's children are
// worked out when they are first asked for, so the cost follows what is on the screen.
import { TOP } from '../data/profile.js';
import { WAYS } from './flame_entries.js';

/** @import { StackIndex } from '../data/stack_index.js' */
/** @import { Weights } from '../data/weights.js' */
/** @import { Entries } from './flame_entries.js' */
/** @import { Guesses } from './flame_guesses.js' */

/** @typedef {{guesses: Guesses | null, entries: Entries | null}} Extras */

/** Children with less than this share of their parent cannot be seen at any zoom. */
const SMALLEST_SHARE = 1 / 4096;

export class FlameNode {
  /** @param {number} func It is -1 for the top. @param {FlameNode | null} parent @param {number} total @param {Int32Array} members */
  constructor(func, parent, total, members) {
    this.func = func;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.total = total;
    /** The stacks that were merged into it; if inverted, those that it is a caller in. */
    this.members = members;
    /** @type {number[]} */
    this.tiers = [];
    this.inlined = 0;
    this.inferred = 0;
    /** These two are set with `children`, and allow for those that are too small to be among them. */
    this.self = 0;
    this.childCount = 0;
    /** @type {FlameNode[] | null} */
    this.children = null;
  }
}

export class FlameTree {
  /** @param {StackIndex} index @param {Weights} weights @param {Extras} extras @param {boolean} isInverted */
  constructor(index, weights, { guesses, entries }, isInverted) {
    const { stacks, functions } = weights.profile;
    this.index = index;
    this.weights = weights;
    this.isInverted = isInverted;
    this.weightOf = isInverted ? weights.stackSelf : weights.stackTotal();
    this.guessedOf = guesses?.under(weights, isInverted);
    this.calls = weights.filter.metric === 'samples' ? undefined : entries?.under(weights);
    /** The names of a node's `tiers`. */
    this.tiers = [...weights.profile.tiers, ...(this.calls ? WAYS : [])];
    /** If inverted: how far towards its root each stack has been read. */
    this.reached = new Int32Array(isInverted ? stacks.count : 0);
    this.found = new Int32Array(stacks.count);
    this.sums = new Float64Array(functions.count);
    this.counts = new Int32Array(functions.count);
    this.places = new Int32Array(functions.count);
    this.top = new FlameNode(-1, null, weights.sum, Int32Array.of(TOP));
  }

  /**
   * The largest comes first.
   * @param {FlameNode} node
   * @param {number} wanted A function to keep however small it is.
   */
  childrenOf(node, wanted = -1) {
    node.children ??= this.#group(node, this.isInverted ? this.#findCallers(node) : this.#findCallees(node), wanted);
    return node.children;
  }

  /** Names a node briefly, however deep it is, and under any filter. @param {FlameNode} node */
  keyOf(node) {
    return node === this.top ? '' : `${node.members[0]}${this.#separator}${node.depth}`;
  }

  get #separator() {
    return this.isInverted ? 'u' : 'd';
  }

  /** The node with that key, or the nearest above it that has any weight. @param {string} key */
  find(key) {
    const { parent } = this.weights.profile.stacks;
    const [start, depth] = key.split(this.#separator).map(Number);
    const path = [];
    for (let stack = start; stack > TOP && stack in parent; stack = parent[stack]) path.push(this.index.func[stack]);
    if (!this.isInverted) path.reverse();
    let node = this.top;
    for (const wanted of path.slice(0, depth || 0)) {
      const child = this.childrenOf(node, wanted).find((each) => each.func === wanted);
      if (!child) break;
      node = child;
    }
    return node;
  }

  /** @param {FlameNode} node */
  #findCallees(node) {
    const { firstChild, nextSibling } = this.index;
    const { found, weightOf } = this;
    const { members } = node;
    let count = 0;
    for (let i = 0; i < members.length; i++) {
      for (let child = firstChild[members[i]]; child; child = nextSibling[child])
        if (weightOf[child]) found[count++] = child;
    }
    return found.subarray(0, count);
  }

  /** @param {FlameNode} node */
  #findCallers(node) {
    const { parent } = this.weights.profile.stacks;
    const { found, reached, weightOf } = this;
    const { members } = node;
    let count = 0;
    if (node === this.top) {
      for (let stack = TOP + 1; stack < reached.length; stack++) {
        if (weightOf[stack] > 0) found[count++] = reached[stack] = stack;
      }
      return found.subarray(0, count);
    }
    for (let i = 0; i < members.length; i++) {
      const stack = members[i];
      reached[stack] = parent[reached[stack]];
      if (reached[stack] !== TOP) found[count++] = stack;
    }
    return found.subarray(0, count);
  }

  /** @param {FlameNode} node @param {Int32Array} stacks @param {number} wanted */
  #group(node, stacks, wanted) {
    const { func } = this.index;
    const { stacks: { tier, isInlined }, tiers, facts } = this.weights.profile;
    const { sums, counts, places, reached, weightOf, guessedOf, calls, isInverted } = this;
    const funcs = [];
    for (let i = 0; i < stacks.length; i++) {
      const own = func[isInverted ? reached[stacks[i]] : stacks[i]];
      if (counts[own]++ === 0) funcs.push(own);
      sums[own] += weightOf[stacks[i]];
    }

    const children = [];
    const members = new Int32Array(stacks.length);
    let used = 0;
    node.self = node.total;
    node.childCount = funcs.length;
    for (const own of funcs) {
      node.self -= sums[own];
      places[own] = -1;
      if (sums[own] >= node.total * SMALLEST_SHARE || own === wanted) {
        const child = new FlameNode(own, node, sums[own], members.subarray(used, (used += counts[own])));
        child.tiers = new Array(this.tiers.length).fill(0);
        places[own] = children.push(child) - 1;
      }
      sums[own] = counts[own] = 0;
    }

    const filled = new Int32Array(children.length);
    for (let i = 0; i < stacks.length; i++) {
      const frame = isInverted ? reached[stacks[i]] : stacks[i];
      const place = places[func[frame]];
      if (place < 0) continue;
      const child = children[place];
      const weight = weightOf[stacks[i]];
      child.members[filled[place]++] = stacks[i];
      if (calls?.all[frame]) {
        calls.ways.forEach((way, nth) => (child.tiers[tiers.length + nth] += (weight * way[frame]) / calls.all[frame]));
        child.inlined += (weight * calls.inlined[frame]) / calls.all[frame];
        continue;
      }
      child.tiers[tier[frame]] += weight;
      if (isInlined[frame]) child.inlined += weight;
      if (guessedOf && child.func < facts.realFuncCount) child.inferred += guessedOf(stacks[i], child.depth);
    }
    return children.sort((a, b) => b.total - a.total || a.func - b.func);
  }
}

/** The stacks that go through a function that was searched for. */
export class Matches {
  /** @param {FlameTree} tree @param {Uint8Array} funcs 1 for each function that matches. */
  constructor(tree, funcs) {
    const { stackSelf, profile: { stacks: { parent, count } } } = tree.weights;
    const isHit = tree.index.goingThrough(funcs);
    const weights = new Float64Array(count);
    let total = 0;
    for (let stack = count - 1; stack > TOP; stack--) {
      if (!isHit[stack] && !weights[stack]) continue;
      const own = isHit[stack] * stackSelf[stack];
      total += own;
      weights[stack] += own;
      if (!tree.isInverted) weights[parent[stack]] += weights[stack];
    }
    weights[TOP] = total;
    this.funcs = funcs;
    this.total = total;
    this.weights = weights;
  }

  /** @param {FlameNode} node */
  weightIn(node) {
    let sum = 0;
    for (let i = 0; i < node.members.length; i++) sum += this.weights[node.members[i]];
    return sum;
  }
}
