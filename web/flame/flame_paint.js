import { counted, percent } from '../ui/format.js';
import { tierRank, tierToken } from '../ui/theme.js';

/** @import { Surface } from '../canvas/surface.js' */
/** @import { Profile } from '../data/profile.js' */
/** @import { Box, FlameLayout } from './flame_layout.js' */
/** @import { Matches } from './flame_tree.js' */

export const ROW_HEIGHT = 20;
export const MARGIN = 8;

const HEIGHT = ROW_HEIGHT - 1;
const DIMMED = 0.25;

/**
 * @typedef {object} Scene
 * @property {FlameLayout} layout
 * @property {Matches | null} matches
 * @property {Box | null} cursor
 * @property {number} scrollTop
 */

/** What a frame is called. @param {Profile} profile @param {number} func */
export const frameName = (profile, func) => profile.functions.name[func] ?? 'all';

/** @param {Surface} surface @param {Profile} profile @param {Scene} scene */
export function paintFlames(surface, profile, { layout, matches, cursor, scrollTop }) {
  const names = layout.tree.tiers;
  const tiers = [...names.keys()].sort((a, b) => tierRank(names[a]) - tierRank(names[b]));
  const tokens = names.map(tierToken);
  const yOf = (/** @type {Box} */ box) => MARGIN + box.row * ROW_HEIGHT - scrollTop;
  const widthOf = (/** @type {Box} */ box) => box.width - Math.min(1, box.width / 3);

  /** Its width is shared out among the tiers that it ran in. @param {Box} box @param {number} alpha */
  function paintFrame(box, alpha) {
    const { node } = box;
    const [x, y, width] = [MARGIN + box.x, yOf(box), widthOf(box)];
    const scale = width / node.total;
    if (node.func === profile.facts.cutFunc) return surface.outline('--danger', x, y, width, HEIGHT);
    if (node.func < 0) return surface.fill('--hover', x, y, width, HEIGHT);
    let before = 0;
    for (const tier of tiers) {
      if (node.tiers[tier]) surface.fill(tokens[tier], x + before * scale, y, node.tiers[tier] * scale, HEIGHT, alpha);
      before += node.tiers[tier];
    }
    if (node.inferred) surface.fill(surface.hatching('--surface'), x + width - node.inferred * scale, y, node.inferred * scale, HEIGHT, 0.55);
    for (let at = 0; at + 2 <= node.inlined * scale; at += 4) surface.fill('--tier-text', x + at, y, 2, 1.5, 0.7 * alpha);
  }

  /** @param {Box} box @param {boolean} isDimmed */
  function paintName(box, isDimmed) {
    const { node } = box;
    const ink = node.func === profile.facts.cutFunc ? '--danger' : isDimmed ? '--faint' : '--tier-text';
    const [x, y, room] = [MARGIN + box.x + 4, yOf(box) + HEIGHT / 2, widthOf(box) - 6];
    surface.setFont(12, node.inlined * 2 > node.total ? 'italic' : '');
    const used = surface.writeName(ink, frameName(profile, node.func), x, y, room);
    if (room - used < 52) return;
    surface.context.globalAlpha = 0.65;
    surface.write(ink, percent(node.total, layout.tree.top.total), x + used + 8, y);
    surface.context.globalAlpha = 1;
  }

  /** The children that are too narrow to tell apart, and any match that lies among them. @param {Box} box */
  function paintRest(box) {
    const { node, below } = box;
    const rest = below.reduce((left, child) => left - child.node.total, node.total - node.self);
    if (!node.children || rest * layout.scale < 1) return;
    const x = MARGIN + box.x + (node.total - node.self - rest) * layout.scale;
    const [y, width] = [yOf(box) + ROW_HEIGHT, rest * layout.scale - 0.5];
    surface.fill('--tier-unknown', x, y, width, HEIGHT, matches ? DIMMED : 0.55);
    if (matches?.total && !isUnderMatch(box, matches)) {
      const hidden = below.reduce((left, child) => left - matches.weightIn(child.node), matches.weightIn(node));
      if (hidden > 0) surface.fill('--accent', x, y, Math.max(1, hidden * layout.scale), HEIGHT, width > 24 ? 0.25 : 0.7);
    }
    if (width < 80) return;
    surface.setFont(12);
    surface.write('--faint', counted(node.childCount - below.length, 'narrow frame'), x + 4, y + HEIGHT / 2, width - 6);
  }

  const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - 2);
  for (const box of layout.rows.slice(first, first + Math.ceil(surface.height / ROW_HEIGHT) + 3).flat()) {
    const isDimmed = matches !== null && !matches.funcs[box.node.func];
    paintFrame(box, isDimmed ? DIMMED : 1);
    if (box.width > 24) paintName(box, isDimmed);
    if (matches && !isDimmed) surface.outline('--accent', MARGIN + box.x, yOf(box), widthOf(box), HEIGHT);
    paintRest(box);
  }
  if (cursor) surface.outline('--text', MARGIN + cursor.x - 1, yOf(cursor) - 1, widthOf(cursor) + 2, HEIGHT + 2, 2);
}

/** @param {Box} box @param {Matches} matches */
function isUnderMatch(box, matches) {
  for (let /** @type {Box['node'] | null} */ node = box.node; node; node = node.parent) if (matches.funcs[node.func]) return true;
  return false;
}
