// Small pieces that several views show.
import { h } from './dom.js';
import { percent } from './format.js';
import { tierRank, tierToken } from './theme.js';

/** @import { App } from '../app.js' */
/** @import { Child } from './dom.js' */

/** @param {string} tier */
export const swatch = (tier) => h('span', { class: 'swatch', title: tier, style: { background: `var(${tierToken(tier)})` } });

/** @param {string} tier */
export const tierLabel = (tier) => h('span', 'tier', swatch(tier), tier);

/** The tiers that have weight, in order. @param {string[]} tiers @param {ArrayLike<number>} amounts */
export const tierShares = (tiers, amounts) =>
  tiers
    .map((tier, i) => ({ tier, amount: amounts[i] }))
    .filter(({ amount }) => amount)
    .sort((a, b) => tierRank(a.tier) - tierRank(b.tier));

/**
 * A bar that is split by tier.
 * @param {string[]} tiers @param {ArrayLike<number>} amounts @param {number} [length] From 0 to 1.
 */
export function tierBar(tiers, amounts, length = 1) {
  const shares = tierShares(tiers, amounts);
  const sum = shares.reduce((total, { amount }) => total + amount, 0);
  const title = shares.map(({ tier, amount }) => `${tier} ${percent(amount, sum)}`).join(', ');
  return h('span', { class: 'bar', title, style: { width: `${100 * length}%` } },
    shares.map(({ tier, amount }) => h('span', { style: { width: `${(100 * amount) / sum}%`, background: `var(${tierToken(tier)})` } })));
}

/** A link to a function's page. @param {App} app @param {number} func */
export function functionLink(app, func) {
  const name = app.profile.functions.name[func];
  return h('a', { class: 'name', title: name, href: app.urlWith({ view: 'function', fn: func }) }, name);
}

/** @param {string} title @param {(Child | Child[])[]} children */
export const card = (title, ...children) => h('section', 'card', h('h2', {}, title), ...children);

/** A large figure; put several in h('div', 'stats'). @param {string} value @param {string} label */
export const stat = (value, label) => h('div', 'stat', h('strong', {}, value), h('span', 'faint', label));

/** What a view shows when the filter or the search keeps nothing. @param {string} text */
export const emptyNote = (text) => h('p', 'empty', text);
