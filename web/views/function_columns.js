// What the tables of functions have in common.
import { h } from '../ui/dom.js';
import { amount, percent } from '../ui/format.js';

/** @import { Profile } from '../data/profile.js' */
/** @import { Weights } from '../data/weights.js' */
/** @import { Column } from '../ui/table.js' */

/** @type {[string, string][]} */
export const TABLE_KEYS = [
  ['↑ ↓ k j', 'Previous or next row'],
  ['PgUp PgDn Home End', 'Move further'],
  ['Enter', "Open the function's page"],
];

/**
 * A share of all that the filter keeps, and the amount.
 * @param {Weights} weights @param {string} title @param {(row: number) => number} weightOf
 * @returns {Column}
 */
export const weightColumn = ({ sum, filter }, title, weightOf) => ({
  title,
  width: `${74 + 8 * Math.max(amount(filter.metric, sum).length, filter.metric === 'time' ? 6 : 3)}px`,
  isNumber: true,
  sortKey: weightOf,
  cell: (row) => weightOf(row) > 0 && [
    h('span', 'faint', amount(filter.metric, weightOf(row))),
    h('span', 'share', percent(weightOf(row), sum)),
  ],
});

/** @param {Profile} profile @param {number} func */
export const nameCell = ({ functions: { name } }, func) => h('span', { class: 'name', title: name[func] }, name[func]);

/** @param {Profile} profile @param {(row: number) => number} funcOf @returns {Column} */
export const placeColumn = (profile, funcOf = (row) => row) => ({
  title: 'Place',
  width: 'minmax(130px, 1fr)',
  isMinor: true,
  sortKey: (row) => profile.placeOf(funcOf(row)),
  cell: (row) => h('span', { class: 'name faint', title: profile.functions.file[funcOf(row)] }, profile.placeOf(funcOf(row))),
});

/** Whether a function is worth a row for its code, though it has no weight. @param {Profile} profile @param {number} func */
export const hasOwnStory = ({ facts, functions }, func) =>
  functions.compiles[func] > 0 || functions.deoptimizations[func] > 0 || (!facts.metrics.length && func < facts.realFuncCount);
