import { tierLabel } from '../ui/parts.js';
import { tierRank } from '../ui/theme.js';

/** @import { Profile } from '../data/profile.js' */

/** A legend of the tiers that functions ran in. @param {Profile} profile @param {Iterable<string>} [others] */
export function tierKey({ stacks, nodes, tiers, facts }, others = []) {
  const isUsed = new Uint8Array(tiers.length);
  for (let stack = 1; stack < stacks.count; stack++)
    if (!isUsed[stacks.tier[stack]] && nodes.func[stacks.node[stack]] < facts.realFuncCount) isUsed[stacks.tier[stack]] = 1;
  const names = new Set([...tiers.filter((_, tier) => isUsed[tier]), ...others]);
  return [...names].sort((a, b) => tierRank(a) - tierRank(b)).map(tierLabel);
}
