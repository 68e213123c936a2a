// The call tree, read down from the roots or up from the leaves. Children are made on demand.
import { TOP } from './profile.js';
import { once } from './weights.js';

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
 * Groups by function the paths that have been followed up to `nodes`.
 * @param {Weights} weights @param {ArrayLike<number>} nodes @param {ArrayLike<number>} amounts
 * @param {boolean} areLeaves
 */
function branchesUp(weights, nodes, amounts, areLeaves) {
  const { func, parent } = weights.profile.nodes;
  const { stack } = weights.nodes();
  /** @type {Map<number, {total: number, heaviest: number, last: number}>} */
  const groups = new Map();
  const previous = new Int32Array(nodes.length);
  for (let i = 0; i < nodes.length; i++) {
    if (nodes[i] === TOP || !amounts[i]) continue;
    let group = groups.get(func[nodes[i]]);
    if (!group) groups.set(func[nodes[i]], (group = { total: 0, heaviest: i, last: -1 }));
    if (amounts[i] > amounts[group.heaviest]) group.heaviest = i;
    group.total += amounts[i];
    previous[i] = group.last;
    group.last = i;
  }
  /** @type {Branch[]} */
  const branches = [];
  groups.forEach(({ total, heaviest, last }, groupFunc) => {
    const children = once(() => {
      const callers = [];
      const kept = [];
      for (let i = last; i >= 0; i = previous[i]) {
        callers.push(parent[nodes[i]]);
        kept.push(amounts[i]);
      }
      return branchesUp(weights, callers, kept, false);
    });
    branches.push({ func: groupFunc, total, self: areLeaves ? total : 0, stack: stack[nodes[heaviest]], children });
  });
  return branches.sort(heaviestFirst);
}

/** The top of the inverted tree. @param {Weights} weights @returns {Branch} */
export function branchUp(weights) {
  const children = once(() => {
    const nodes = new Int32Array(weights.profile.nodes.count);
    for (let node = 0; node < nodes.length; node++) nodes[node] = node;
    return branchesUp(weights, nodes, weights.nodes().self, true);
  });
  return { func: -1, total: weights.sum, self: 0, stack: TOP, children };
}
