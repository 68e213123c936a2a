// Traced calls, allocations and collections, for the threads that the filter keeps.
// See src/report/view/traced.c.

/** @import { App } from '../app.js' */

/**
 * Every figure adds up over threads, but the longest pause.
 * @typedef {object} Sums
 * @property {Record<string, number>} summary With the keys of `report --json`.
 * @property {number[][]} functions By CALL.
 * @property {number[][]} allocations By MADE.
 * @property {number[][]} collections By KIND.
 * @property {number[][]} freed By FREED.
 */

/** @typedef {{types: string[], gcKinds: string[], pauses: number[][], whole: Sums, byThread: (Sums & {thread: number})[] | null}} Facts */

export const CALL = { func: 0, calls: 1, self: 2, total: 3, interpreted: 4, specialized: 5, compiled: 6, inlined: 7, osr: 8, deoptimizations: 9 };
export const MADE = { func: 0, type: 1, objects: 2, bytes: 3, avoided: 4, specialized: 5, compiled: 6 };
export const KIND = { kind: 0, runs: 1, time: 2, longest: 3, kept: 4, promoted: 5, freed: 6 };
export const FREED = { type: 0, fresh: 1, survivors: 2, old: 3 };
export const PAUSE = { thread: 0, start: 1, kind: 2, time: 3, kept: 4, promoted: 5, freed: 6 };

/**
 * Adds up the rows that have the same key.
 * @param {number[][]} rows @param {number} first The first column that is no key.
 * @param {(row: number[]) => unknown} [keyOf] @param {number} [maximum] A column whose largest value is kept.
 */
export function merged(rows, first, keyOf = (row) => row.slice(0, first).join(), maximum = -1) {
  /** @type {Map<unknown, number[]>} */
  const sums = new Map();
  for (const row of rows) {
    const sum = sums.get(keyOf(row));
    if (!sum) sums.set(keyOf(row), [...row]);
    else for (let i = first; i < row.length; i++) sum[i] = i === maximum ? Math.max(sum[i], row[i]) : sum[i] + row[i];
  }
  return [...sums.values()];
}

/** @param {Sums[]} parts @param {string[]} keys @returns {Sums} */
const together = (parts, keys) => ({
  summary: Object.fromEntries(keys.map((key) => [key, parts.reduce((sum, { summary }) => sum + summary[key], 0)])),
  functions: merged(parts.flatMap(({ functions }) => functions), 1),
  allocations: merged(parts.flatMap(({ allocations }) => allocations), 2),
  collections: merged(parts.flatMap(({ collections }) => collections), 1, undefined, KIND.longest),
  freed: merged(parts.flatMap(({ freed }) => freed), 1),
});

/** @param {App} app */
export async function loadTraced(app) {
  const facts = /** @type {Facts} */ ((await app.profile.section('traced')).facts);
  return () => {
    const { threads, from, to } = app.filter;
    const { whole, byThread } = facts;
    const parts = threads && byThread?.filter(({ thread }) => threads.includes(thread));
    const unheeded = [(from > 0 || to < Infinity) && 'the whole run', threads && !parts && app.profile.threads.count > 1 && 'all threads'].filter(Boolean);
    return {
      ...facts,
      ...(parts ? together(parts, Object.keys(whole.summary)) : whole),
      /** What the figures cover, in spite of the filter. */
      caveat: unheeded.length ? `Traced figures are sums over ${unheeded.join(' and ')}.` : '',
    };
  };
}

/** @typedef {ReturnType<Awaited<ReturnType<typeof loadTraced>>>} Traced */
