// The colours of base.css, for elements and for canvases.

/** In the order in which to show them. Any other is a JIT's own word, and looks like "jit". */
const TIERS = ['interpreted', 'precompiled', 'baseline', 'mid-tier', 'optimized', 'jit', 'stub', 'gc', 'native', 'kernel', 'unknown'];

/** How traced calls were entered. */
const LOOKALIKES = new Map([['specialized', 'baseline'], ['compiled', 'optimized']]);

/** @param {string} tier */
export const tierRank = (tier) => TIERS.indexOf(TIERS.includes(tier) ? tier : (LOOKALIKES.get(tier) ?? 'jit'));

/** The name of its token, as in `var(${tierToken(tier)})`. @param {string} tier */
export const tierToken = (tier) => `--tier-${TIERS[tierRank(tier)]}`;

/** A token's value in the current theme, as #rrggbb. Ask once for each drawing. @param {string} token */
export const tokenValue = (token) => getComputedStyle(document.documentElement).getPropertyValue(token).trim();
