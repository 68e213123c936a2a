// Where each node of a flame graph goes. Rows are laid out as far down as someone looks.

/** @import { FlameNode, FlameTree } from './flame_tree.js' */

/**
 * @typedef {object} Box
 * @property {FlameNode} node
 * @property {number} x
 * @property {number} width
 * @property {number} row
 * @property {number} column Its place in the row.
 * @property {Box | null} above
 * @property {Box[]} below The children that are wide enough to be drawn.
 */

const NARROWEST = 1.5;

/** How many stacks are read for rows that nobody has asked for, to find the graph's height. */
const STACKS_AHEAD = 200_000;

export class FlameLayout {
  /** @param {FlameTree} tree @param {FlameNode} root @param {number} width */
  constructor(tree, root, width) {
    this.tree = tree;
    this.scale = width / root.total;
    /** @type {Box} */
    this.root = { node: root, x: 0, width, row: 0, column: 0, above: null, below: [] };
    this.rows = [[this.root]];
    this.isComplete = false;
  }

  /** @param {number} row */
  reach(row) {
    if (row < this.rows.length - 1) return;
    while (!this.isComplete && this.rows.length <= row) this.#addRow();
    for (let work = 0; !this.isComplete && work < STACKS_AHEAD; ) work += this.#addRow();
  }

  /** Its box, or else that of the nearest node above it that has one. @param {FlameNode} node */
  boxOf(node) {
    const { root } = this;
    this.reach(node.depth - root.node.depth);
    for (let /** @type {FlameNode | null} */ at = node; at; at = at.parent) {
      const box = this.rows[at.depth - root.node.depth]?.find((each) => each.node === at);
      if (box) return box;
    }
    return root;
  }

  /** @param {number} row @param {number} x */
  boxAt(row, x) {
    return this.rows[row]?.find((box) => x >= box.x && x < box.x + box.width) ?? null;
  }

  /** Returns how many stacks it took. */
  #addRow() {
    /** @type {Box[]} */
    const row = [];
    let work = 0;
    for (const above of this.rows[this.rows.length - 1]) {
      let { x } = above;
      work += above.node.members.length;
      for (const node of this.tree.childrenOf(above.node)) {
        const width = node.total * this.scale;
        if (width < NARROWEST) break;
        const box = { node, x, width, row: this.rows.length, column: row.length, above, below: [] };
        row.push(box);
        above.below.push(box);
        x += width;
      }
    }
    if (row.length) this.rows.push(row);
    else this.isComplete = true;
    return work;
  }
}
