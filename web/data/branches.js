// The call tree, read down from the roots or up from the leaves. Children are made on demand.
import { TOP } from './profile.js';
import { sorted } from './sorted.js';
import { once, oncePer, stacksByFunction } from './weights.js';

/** @import { Profile } from './profile.js' */
/** @import { Weights } from './weights.js' */

/**
 * @typedef {object} Branch
 * @property {number} func It is -1 for the top.
 * @property {number} total
 * @property {number} self Inverted, only the top's children have any.
 * @property {number} stack One of `profile.stacks`, whose tier and inlining stand for the branch's.
 * @property {() => Branch[]} children Those that have weight, the heaviest first.
 */

/** @param {Branch} a @param {Branch} b */
const heaviestFirst = (a, b) => b.total - a.total || a.func - b.func;

/** @param {Weights} weights @param {number} node @returns {Branch} */
export function branchDown(weights, node = TOP) {
  const { func, end } = weights.profile.nodes;
  const { self, total, stack } = weights.nodes();
  const children = once(() => {
    const found = [];
    for (let child = node + 1; child < end[node]; child = end[child])
      if (total[child]) found.push(branchDown(weights, child));
    return found.sort(heaviestFirst);
  });
  return { func: func[node], total: total[node], self: self[node], stack: stack[node], children };
}

/**
 * Groups by function the paths that have been followed up to `stacks`.
 * @param {Profile} profile @param {number[]} stacks @param {number[]} amounts @returns {Branch[]}
 */
function branchesUp(profile, stacks, amounts) {
  const { node, parent } = profile.stacks;
  /** @type {Map<number, number[]>} Places in `stacks`. */
  const groups = new Map();
  stacks.forEach((stack, i) => {
    const func = profile.nodes.func[node[stack]];
    if (stack !== TOP && amounts[i] && !groups.get(func)?.push(i)) groups.set(func, [i]);
  });
  return Array.from(groups, ([func, members]) => ({
    func,
    total: members.reduce((total, i) => total + amounts[i], 0),
    self: 0,
    stack: stacks[members.reduce((best, i) => (amounts[i] > amounts[best] ? i : best))],
    children: once(() => branchesUp(profile, members.map((i) => parent[stacks[i]]), members.map((i) => amounts[i]))),
  })).sort(heaviestFirst);
}

/** A child of the inverted top. There may be 100,000, so each does its work only when asked. */
class Leaf {
  #weights;
  /** @type {Branch | undefined} */
  #whole;

  /** @param {Weights} weights @param {number} func @param {number} self */
  constructor(weights, func, self) {
    this.#weights = weights;
    this.func = func;
    this.total = this.self = self;
  }

  #gather() {
    const { profile, stackSelf } = this.#weights;
    const { first, next } = stacksByFunction(profile);
    const stacks = [];
    for (let stack = first[this.func]; stack; stack = next[stack]) stacks.push(stack);
    return branchesUp(profile, stacks, stacks.map((stack) => stackSelf[stack]))[0];
  }

  get stack() {
    return (this.#whole ??= this.#gather()).stack;
  }

  children() {
    return (this.#whole ??= this.#gather()).children();
  }
}

/** The top of the inverted tree. @type {(weights: Weights) => Branch} */
export const branchUp = oncePer((weights) => {
  const children = once(() => {
    const { self } = weights.functions();
    const funcs = [];
    for (let func = 0; func < self.length; func++) if (self[func]) funcs.push(func);
    return sorted(funcs, (func) => self[func]).map((func) => new Leaf(weights, func, self[func]));
  });
  return { func: -1, total: weights.sum, self: 0, stack: TOP, children };
});
