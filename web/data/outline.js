// The rows of a tree that is partly unfolded.

/** @import { Branch } from './branches.js' */

/**
 * What the user did to a path. It outlives the branches, which each filter makes anew.
 * @typedef {{isOpen?: boolean, below: Map<number, Fold>}} Fold
 */

/**
 * @typedef {object} OutlineRow
 * @property {Branch} branch
 * @property {OutlineRow | null} parent
 * @property {number} indent An only child has its parent's, so that a long chain stays in sight.
 * @property {boolean} isOnlyChild
 * @property {boolean} isOpen
 * @property {number} stepsTaken Of a search by path.
 * @property {Fold} [fold]
 */

/** @returns {Fold} */
export const newFold = () => ({ below: new Map() });

/** @param {Fold} fold @param {number} func */
export function foldBelow(fold, func) {
  const below = fold.below.get(func) ?? newFold();
  fold.below.set(func, below);
  return below;
}

/** The functions from the top down to a row. @param {OutlineRow | null} row */
export function pathOf(row) {
  const path = [];
  for (; row; row = row.parent) path.push(row.branch.func);
  return path.reverse();
}

/**
 * @param {Branch} top @param {Fold} folds
 * @param {Uint8Array[]} steps For each step of the search, the functions that match it.
 * @param {(row: OutlineRow) => boolean} opensByItself
 */
export function outline(top, folds, steps, opensByItself) {
  /** @type {OutlineRow[]} */
  const rows = [];
  /** @type {OutlineRow[]} */
  const waiting = [];
  /** @param {Branch[]} branches @param {OutlineRow | null} parent @param {Fold} [fold] */
  const queue = (branches, parent, fold) => {
    const isOnlyChild = parent !== null && branches.length === 1;
    const indent = parent ? parent.indent + (isOnlyChild ? 0 : 1) : 0;
    const taken = parent?.stepsTaken ?? 0;
    for (let i = branches.length; i-- > 0; ) {
      const branch = branches[i];
      const stepsTaken = taken < steps.length ? taken + steps[taken][branch.func] : taken;
      waiting.push({ branch, parent, indent, isOnlyChild, isOpen: false, stepsTaken, fold: fold?.below.get(branch.func) });
    }
  };
  queue(top.children(), null, folds);
  for (let row; (row = waiting.pop()); ) {
    rows.push(row);
    row.isOpen = row.fold?.isOpen ?? opensByItself(row);
    if (row.isOpen) queue(row.branch.children(), row, row.fold);
  }
  return rows;
}
