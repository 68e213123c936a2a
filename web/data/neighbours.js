import { TOP } from './profile.js';

/** @import { Weights } from './weights.js' */

/**
 * The weight of the stacks in which each function calls `wanted`, and of those in which it is
 * called by it. A stack counts once for each, however often recursion repeats the call.
 * @param {Weights} weights @param {number} wanted
 */
export function neighboursOf(weights, wanted) {
  const { count, func, parent, end } = weights.profile.nodes;
  const { total } = weights.nodes();
  const side = () => ({ sums: /** @type {Map<number, number>} */ (new Map()), countedUpTo: new Int32Array(weights.profile.functions.count) });
  const [callers, callees] = [side(), side()];
  /** @param {typeof callers} to @param {number} other @param {number} node */
  const add = ({ sums, countedUpTo }, other, node) => {
    if (!total[node] || node < countedUpTo[other]) return;
    sums.set(other, (sums.get(other) ?? 0) + total[node]);
    countedUpTo[other] = end[node];
  };
  for (let node = 1; node < count; node++) {
    if (func[node] === wanted && parent[node] !== TOP) add(callers, func[parent[node]], node);
    if (func[parent[node]] === wanted) add(callees, func[node], node);
  }
  return { callers: callers.sums, callees: callees.sums };
}
