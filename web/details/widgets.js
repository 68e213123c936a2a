// Columns and small parts that the function's page and the panels share.
import { h } from '../ui/dom.js';
import { count, percent } from '../ui/format.js';
import { functionLink, stat } from '../ui/parts.js';
import { Table } from '../ui/table.js';

/** @import { App } from '../app.js' */
/** @import { Child } from '../ui/dom.js' */
/** @import { Column, TableOptions } from '../ui/table.js' */
/** @typedef {(row: number) => number} ValueOf */

/** 1.250s @param {number} ns */
export const moment = (ns) => `${(ns / 1e9).toFixed(3)}s`;

/** @param {ArrayLike<number>} values */
export function sum(values) {
  let total = 0;
  for (let i = 0; i < values.length; i++) total += values[i];
  return total;
}

/** @param {{length: number}} list */
export function indexes({ length }) {
  /** @type {number[]} */
  const all = new Array(length);
  for (let i = 0; i < length; i++) all[i] = i;
  return all;
}

/**
 * Makes columns of numbers for these rows. One in which all are 0 is left out.
 * @param {number[]} rows
 */
export function numberColumns(rows) {
  /** @param {string} title @param {ValueOf} of @param {(n: number) => string} [format] @param {Partial<Column>} [more] @returns {Column[]} */
  const number = (title, of, format = count, more = {}) =>
    rows.some(of) ? [{ title, width: `${Math.max(title.length * 7 + 32, 84)}px`, isNumber: true, sortKey: of, cell: (row) => (of(row) ? format(of(row)) : ''), ...more }] : [];
  /** @param {string} title @param {ValueOf} part @param {ValueOf} whole @param {string} [hint] */
  const share = (title, part, whole, hint) =>
    number(title, (row) => part(row) / (whole(row) || 1), count, { hint, cell: (row) => (part(row) ? meter(part(row), whole(row), percent(part(row), whole(row))) : '') });
  return { number, share };
}

/** Text over a bar. @param {number} part @param {number} whole @param {string} text */
export const meter = (part, whole, text) => h('span', { class: 'meter', style: { '--share': `${(100 * part) / (whole || 1)}%` } }, text);

/** @param {string} title @param {(row: number) => string} of @param {string} [width] @returns {Column} */
export const textColumn = (title, of, width = 'minmax(140px, 1fr)') => ({ title, width, sortKey: of, cell: (row) => h('span', { class: 'name', title: of(row) }, of(row)) });

export const OUTSIDE = '[outside any call]';

/** @param {App} app @param {ValueOf} funcOf It may give -1. @returns {Column} */
export function functionColumn(app, funcOf, title = 'Function') {
  const { profile } = app;
  return {
    title,
    width: 'minmax(112px, 3fr)',
    sortKey: (row) => profile.functions.nameRank[funcOf(row)] ?? 0,
    cell: (row) => (funcOf(row) < 0 ? OUTSIDE : [functionLink(app, funcOf(row)), h('span', 'name faint place', profile.placeOf(funcOf(row)))]),
  };
}

/** A table that is as high as its rows, up to a limit. */
export class ShortTable extends Table {
  /** @param {TableOptions} options @param {number} mostRows */
  constructor(options, mostRows) {
    super(options);
    this.element.classList.add('short');
    this.element.style.maxHeight = `${(mostRows + 1.5) * 24}px`;
  }
}

/** Figures in a row; those that are 0 are left out. @param {[value: number, label: string, format?: (n: number) => string][]} figures */
export const stats = (...figures) => h('div', 'stats', figures.map(([value, label, format = count]) => value !== 0 && stat(format(value), value === 1 && format === count ? label.replace(/s\b/, '') : label)));

/** @param {Child[]} children */
export const remark = (...children) => h('p', 'remark faint', children);

/** The options of a table whose order is in the URL. @param {App} app @param {string} key @param {Omit<TableOptions, 'onSort'>} options */
export const sortedInUrl = (app, key, options) => ({ ...options, onSort: (/** @type {string} */ sort) => app.set({ [key]: sort }, { replace: true }) });

/**
 * A span of the run, on a track that stands for all of it.
 * @param {App} app @param {number} from @param {number} to @param {Record<string, unknown> & {style?: object}} attributes
 */
export function span(app, from, to, attributes) {
  const share = (/** @type {number} */ ns) => Math.min((100 * ns) / (app.profile.facts.durationNs || 1), 100);
  return h('span', { ...attributes, style: { left: `${share(from)}%`, width: `${share(to) - share(from)}%`, ...attributes.style } });
}

/** It shades the selected range. @param {App} app @param {(Child | Child[])[]} spans */
export function track(app, ...spans) {
  const { from, to } = app.filter;
  return h('span', 'track', (from > 0 || to < Infinity) && span(app, from, to, { class: 'range' }), ...spans);
}

/**
 * Stacked bars over the time of the run.
 * @param {App} app @param {string} label @param {{name: string, colour: string}[]} series
 * @param {(add: (series: number, ns: number, amount: number) => void) => void} feed
 * @param {(n: number) => string} format
 */
export function barsOverTime(app, label, series, feed, format) {
  const BARS = 120;
  const { durationNs } = app.profile.facts;
  const sums = Array.from({ length: BARS }, () => new Float64Array(series.length));
  feed((which, ns, amount) => (sums[Math.min(Math.floor((ns * BARS) / (durationNs || 1)), BARS - 1)][which] += amount));
  const highest = Math.max(...sums.map(sum));
  if (!highest || !durationNs) return null;
  const { from, to } = app.filter;
  const bars = sums.map((amounts, i) => {
    const [start, end] = [(i * durationNs) / BARS, ((i + 1) * durationNs) / BARS];
    const title = [`${moment(start)} to ${moment(end)}`, ...series.flatMap(({ name }, k) => (amounts[k] ? `${name}: ${format(amounts[k])}` : []))].join('\n');
    return h('span', { title, class: (end <= from + 1 || start >= to - 1) && 'outside' },
      series.map(({ colour }, k) => amounts[k] > 0 && h('span', { style: { height: `${(100 * amounts[k]) / highest}%`, background: `var(${colour})` } })));
  });
  const legend = series.map(({ name, colour }, k) => sums.some((amounts) => amounts[k]) &&
    h('span', 'tier', h('span', { class: 'swatch', style: { background: `var(${colour})` } }), name));
  return h('figure', 'over-time',
    h('figcaption', 'faint', `${label}, up to ${format(highest)} a bar`, h('span', 'spacer'), legend),
    h('div', { class: 'bars', role: 'img', 'aria-label': label }, bars),
    h('div', 'axis faint', [0, 0.25, 0.5, 0.75, 1].map((part) => h('span', {}, moment(part * durationNs)))));
}

/** @param {App} app @param {number} thread */
export function threadName({ profile: { threads } }, thread) {
  return threads.name[thread] ? `${threads.name[thread]} (${threads.tid[thread]})` : `thread ${threads.tid[thread]}`;
}
