import { neighboursOf } from '../data/neighbours.js';
import { matchingFunctions } from '../data/search.js';
import { fill, h } from '../ui/dom.js';
import { bytes, count, counted } from '../ui/format.js';
import { functionLink, tierBar } from '../ui/parts.js';
import { Table } from '../ui/table.js';
import { TABLE_KEYS, hasOwnStory, nameCell, placeColumn, weightColumn } from './function_columns.js';

/** @import { App, View } from '../app.js' */
/** @import { Weights } from '../data/weights.js' */
/** @import { Column } from '../ui/table.js' */

/**
 * @param {string} title @param {Int32Array | Float64Array} values @param {(value: number) => string} format
 * @returns {Column[]} None if every value is 0.
 */
const codeColumn = (title, values, format) =>
  values.some(Boolean)
    ? [{ title, width: '92px', isNumber: true, isMinor: true, hint: 'Over the whole run', sortKey: (func) => values[func], cell: (func) => values[func] > 0 && format(values[func]) }]
    : [];

/** @param {Weights} weights @returns {Column[]} */
function columnsFor(weights) {
  const { profile } = weights;
  const { functions } = profile;
  const { self, total } = weights.functions();
  /** @type {Column[]} */
  const weighed = [
    { ...weightColumn(weights, 'Self', (func) => self[func]), hint: 'In its own code' },
    { ...weightColumn(weights, 'Total', (func) => total[func]), hint: 'With all that it calls' },
    { title: 'Tiers', width: '76px', isMinor: true, cell: (func) => total[func] > 0 && tierBar(profile.tiers, weights.tiersOf(func)) },
  ];
  return [
    ...(profile.facts.metrics.length ? weighed : []),
    { title: 'Function', width: 'minmax(120px, 3fr)', sortKey: (func) => functions.nameRank[func], cell: (func) => nameCell(profile, func) },
    placeColumn(profile),
    ...codeColumn('Compiles', functions.compiles, count),
    ...codeColumn('Deopts', functions.deoptimizations, count),
    ...codeColumn('Code', functions.codeSize, bytes),
  ];
}

/** @param {Weights} weights @param {string} query */
function rowsFor(weights, query) {
  const { profile, filter } = weights;
  const { total } = weights.functions();
  const matches = query ? matchingFunctions(profile, query) : null;
  const isWhole = !filter.from && filter.to === Infinity && !filter.threads && filter.state === 'any';
  const rows = [];
  for (let func = 0; func < profile.facts.realFuncCount; func++)
    if ((total[func] || (isWhole && hasOwnStory(profile, func))) && (!matches || matches[func])) rows.push(func);
  return rows;
}

/** @param {App} app @param {string} title @param {string} whenEmpty */
export function neighbourTable(app, title, whenEmpty) {
  const table = new Table({ label: title, whenEmpty, onOpen: (func) => app.set({ fn: func, q: null }) });
  /** @param {Map<number, number>} sums */
  const show = (sums) => {
    table.show([
      weightColumn(app.weights, 'Through', (func) => sums.get(func) ?? 0),
      { title, width: 'minmax(80px, 3fr)', cell: (func) => nameCell(app.profile, func) },
      placeColumn(app.profile),
    ], [...sums.keys()], 'Through');
    table.element.scrollTop = 0;
  };
  return { table, show };
}

/** @type {View['mount']} */
function mount(element, app) {
  const { profile } = app;
  const hasWeights = profile.facts.metrics.length > 0;
  const table = new Table({
    label: 'Functions',
    whenEmpty: 'No function matches the search and the filters.',
    onSelect: (func) => app.set({ fn: func }, { replace: true }),
    onOpen: (func) => app.openFunction(func),
    onSort: (sort) => app.set({ sort }),
  });
  const callers = neighbourTable(app, 'Callers', 'Nothing calls it.');
  const callees = neighbourTable(app, 'Callees', 'It calls nothing.');
  const status = h('div', 'toolbar status');
  const neighbours = h('div', 'neighbours', callers.table.element, callees.table.element);
  element.append(table.element, status, neighbours);
  /** @type {{weights?: Weights, order?: string, rows: number[], columns: Column[], func?: number}} */
  let shown = { rows: [], columns: [] };

  function update() {
    const { weights, func } = app;
    const order = `${app.get('sort')} ${app.get('q')}`;
    if (weights !== shown.weights || order !== shown.order) {
      shown = { weights, order, rows: rowsFor(weights, app.get('q')), columns: columnsFor(weights) };
      table.show(shown.columns, shown.rows, app.get('sort') || (hasWeights ? 'Self' : 'Code'));
    }
    const hint = hasWeights ? 'Choose one to see its callers and callees.' : 'Double-click one to see its code.';
    fill(status, func >= 0 ? [functionLink(app, func), h('span', 'name faint', profile.placeOf(func))] : h('span', 'name faint', hint),
      h('span', 'spacer'), h('span', 'number faint', counted(shown.rows.length, 'function')));
    neighbours.hidden = func < 0 || !weights.functions().total[func];
    if (func === shown.func) return;
    shown.func = func;
    table.select(func);
    if (neighbours.hidden) return;
    const found = neighboursOf(weights, func);
    callers.show(found.callers);
    callees.show(found.callees);
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    const side = { ArrowLeft: callers, ArrowRight: callees }[event.key]?.table;
    if (side && !neighbours.hidden) {
      (neighbours.contains(document.activeElement) && document.activeElement !== side.element ? table : side).element.focus();
      return true;
    }
    if (event.key !== 's') return table.onKey(event);
    const titles = shown.columns.filter(({ sortKey }) => sortKey).map(({ title }) => title);
    app.set({ sort: titles[(Math.max(titles.indexOf(app.get('sort')), 0) + 1) % titles.length] });
    return true;
  }

  return { update, onKey };
}

/** @type {View} */
export const functionTable = {
  id: 'functions',
  title: 'Functions',
  searchHint: 'Name, with * and ?',
  keys: [...TABLE_KEYS, ['← →', 'To the callers or the callees, and back; Enter there follows one'], ['s', 'Sort by the next column']],
  isAvailable: ({ profile }) => profile.facts.realFuncCount > 0,
  mount,
};
