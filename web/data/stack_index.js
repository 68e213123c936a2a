// What the graphs look up about each of `profile.stacks`.
import { TOP } from './profile.js';

/** @import { Profile } from './profile.js' */

export class StackIndex {
  /** @type {WeakMap<Profile, StackIndex>} */
  static #made = new WeakMap();

  /** @param {Profile} profile */
  static of(profile) {
    const index = this.#made.get(profile) ?? new StackIndex(profile);
    this.#made.set(profile, index);
    return index;
  }

  /** @param {Profile} profile */
  constructor({ stacks: { count, parent, node }, nodes }) {
    const [func, depth, firstChild, nextSibling] = [0, 1, 2, 3].map(() => new Int32Array(count));
    for (let stack = TOP + 1; stack < count; stack++) {
      func[stack] = nodes.func[node[stack]];
      depth[stack] = depth[parent[stack]] + 1;
      nextSibling[stack] = firstChild[parent[stack]];
      firstChild[parent[stack]] = stack;
    }
    this.parent = parent;
    this.func = func;
    this.depth = depth;
    /** These two are 0 if there is none. */
    this.firstChild = firstChild;
    this.nextSibling = nextSibling;
  }

  /** For each stack, 1 if it has a frame of one of these functions. @param {Uint8Array} funcs */
  goingThrough(funcs) {
    const { parent, func } = this;
    const isHit = new Uint8Array(func.length);
    for (let stack = TOP + 1; stack < func.length; stack++) isHit[stack] = funcs[func[stack]] | isHit[parent[stack]];
    return isHit;
  }

  /** A stack cut down to its outermost frames. @param {number} stack @param {number} depth */
  cutTo(stack, depth) {
    while (this.depth[stack] > depth) stack = this.parent[stack];
    return stack;
  }
}
