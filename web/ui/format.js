// Numbers as people read them, in the command's own manner.

/** @import { Metric } from '../data/profile.js' */

/** 12,345 @param {number} n */
export const count = (n) => String(Math.round(n)).replace(/\B(?=(\d{3})+$)/g, ',');

/** 1 sample, 2 samples @param {number} n @param {string} noun @param {string} [plural] */
export const counted = (n, noun, plural = `${noun}s`) => `${count(n)} ${n === 1 ? noun : plural}`;

/** @param {number} n */
const threeDigits = (n) => n.toFixed(n < 9.995 ? 2 : n < 99.95 ? 1 : 0);

/** 1.25s, 34.0ms, 2.50µs, 12ns @param {number} ns */
export function duration(ns) {
  if (ns >= 999.5e6) return `${threeDigits(ns / 1e9)}s`;
  if (ns >= 999.5e3) return `${threeDigits(ns / 1e6)}ms`;
  return ns >= 999.5 ? `${threeDigits(ns / 1e3)}µs` : ns ? `${Math.round(ns)}ns` : '0';
}

/** 1.5 MiB @param {number} n */
export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return power ? `${(n / 1024 ** power).toFixed(1)} ${'KMGT'[power - 1]}iB` : `${Math.round(n)} B`;
}

/** Never rounds to 0.0% or 100.0%. @param {number} part @param {number} whole */
export function percent(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  if (share > 0 && share < 0.05) return '<0.1%';
  return share >= 99.95 && part < whole ? '>99.9%' : `${share.toFixed(1)}%`;
}

/** For a column: 12, 1.25s, 1.5 MiB. @param {Metric} metric @param {number} n */
export const amount = (metric, n) => (metric === 'time' ? duration(n) : metric === 'bytes' ? bytes(n) : count(n));

/** For a sentence: 12 samples, 1.25s, 3 objects. @param {Metric} metric @param {number} n */
export function amountWithUnit(metric, n) {
  const noun = { samples: 'sample', calls: 'call', allocations: 'object', time: '', bytes: '' }[metric];
  return noun ? counted(n, noun) : amount(metric, n);
}
