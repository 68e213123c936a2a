// All that the JIT compiled, over the whole run, as `jitbeacon code` shows it.
import { nameMatcher } from '../data/search.js';
import { sorted } from '../data/sorted.js';
import { fill, h } from '../ui/dom.js';
import { bytes, count, duration, percent } from '../ui/format.js';
import { tierBar, tierLabel } from '../ui/parts.js';
import { Table } from '../ui/table.js';
import { tierRank, tierToken } from '../ui/theme.js';
import { reasonColumns } from './body_table.js';
import { loadCode, reasonsOf } from './code_data.js';
import { barsOverTime, functionColumn, indexes, meter, moment, numberColumns, sortedInUrl, stats, sum, textColumn } from './widgets.js';

/** @import { App, View } from '../app.js' */
/** @import { Profile } from '../data/profile.js' */
/** @import { Code } from './code_data.js' */

/** @param {App} app @param {Code} code @param {string[]} tiers */
function heading(app, code, tiers) {
  const { facts, functions } = app.profile;
  const { loads, bodies } = code;
  const hasCompiles = loads.isCompile.includes(1);
  const rows = facts.code.filter((row) => row.loads).map(({ tier, compiles, loads: loadCount, size }) => {
    const samples = code.tiers.samples[code.tiers.name.indexOf(tier)];
    return h('tr', {}, h('td', {}, tierLabel(tier)),
      [compiles ? count(compiles) : '', count(loadCount), bytes(size), ...(code.samples ? [samples ? percent(samples, code.samples) : ''] : [])].map((text) => h('td', 'number', text)));
  });
  return [
    stats(
      [sum(functions.compiles), 'compiles'],
      [functions.compiles.reduce((n, compiles) => n + Math.sign(compiles), 0), 'functions compiled'],
      [sum(functions.codeSize), 'of compiled code', bytes],
      [sum(code.tiers.compileNs), 'compiling', duration],
      [sum(code.functions.loops), 'loops'],
      [sum(code.functions.bridges), 'bridges'],
      [sum(code.functions.guards), 'guards'],
      [facts.aborts, 'aborts'],
      [facts.deoptimizations, 'deoptimizations']),
    h('div', 'side-by-side',
      h('table', {}, h('thead', {}, h('tr', {}, h('th', {}, 'Tier'), ['Compiles', 'Loads', 'Size', ...(code.samples ? ['Samples'] : [])].map((title) => h('th', 'number', title)))), h('tbody', {}, rows)),
      barsOverTime(app, hasCompiles ? 'Compiles' : 'Loads', tiers.map((name) => ({ name, colour: tierToken(name) })), (add) => {
        for (let id = 0; id < loads.count; id++) if (loads.time[id] && (loads.isCompile[id] || !hasCompiles)) add(tiers.indexOf(bodies.tier[id]), loads.time[id], 1);
      }, count)),
  ];
}

/** @param {App} app @param {Code} code @param {number[]} rows @param {string[]} tiers */
function functionColumns(app, code, rows, tiers) {
  const { compiles, codeSize, deoptimizations, count: functionCount } = app.profile.functions;
  const { functions, loads, bodies } = code;
  const { number } = numberColumns(rows);
  const [first, next] = [new Int32Array(functionCount).fill(-1), new Int32Array(loads.count)];
  for (let id = loads.count; id--; ) {
    next[id] = first[bodies.func[id]];
    first[bodies.func[id]] = id;
  }
  const tiersOf = (/** @type {number} */ func) => {
    const counts = new Float64Array(tiers.length);
    for (let id = first[func]; id >= 0; id = next[id]) if (loads.isCompile[id] || !compiles[func]) counts[tiers.indexOf(bodies.tier[id])]++;
    return [h('span', 'tiers', tierBar(tiers, counts)), h('span', 'name faint', tiers.filter((_, i) => counts[i]).join(', '))];
  };
  const at = (/** @type {ArrayLike<number>} */ column) => (/** @type {number} */ func) => column[func];
  const isMinor = true;
  return [
    ...number('Samples', at(functions.samples), count, { cell: (func) => functions.samples[func] > 0 && meter(functions.samples[func], code.samples, count(functions.samples[func])) }),
    ...number('Compiles', at(compiles)),
    functionColumn(app, (func) => func),
    { title: 'Tiers', width: 'minmax(190px, 1fr)', isMinor, cell: tiersOf },
    ...number('Bridges', at(functions.bridges)),
    ...number('Aborts', at(functions.aborts)),
    ...number('Deopts', at(deoptimizations)),
    ...number('Runs', at(functions.executions), count, { isMinor, width: '104px' }),
    ...number('Compiling', at(functions.compileNs), duration, { isMinor }),
    ...number('Size', at(codeSize), bytes, { isMinor }),
    ...number('First', (func) => loads.time[first[func]] ?? 0, moment, { isMinor }),
  ];
}

/** @param {App} app @param {Code} code @param {number[]} rows */
function loadColumns(app, { loads, bodies }, rows) {
  const { number } = numberColumns(rows);
  return [
    { title: 'Body', width: '76px', isNumber: true, sortKey: (/** @type {number} */ id) => id, cell: (/** @type {number} */ id) => h('span', 'faint', String(id)) },
    ...number('Loaded', (id) => loads.time[id], moment),
    ...number('Ended', (id) => loads.end[id], moment, { isMinor: true }),
    ...number('Samples', (id) => bodies.self[id]),
    functionColumn(app, (id) => bodies.func[id]),
    { title: 'Tier', width: '112px', sortKey: (/** @type {number} */ id) => bodies.tier[id], cell: (/** @type {number} */ id) => tierLabel(bodies.tier[id]) },
    textColumn('Unit', (id) => loads.label[id], '120px'),
    ...(rows.some((id) => loads.fate[id]) ? [textColumn('Fate', (id) => loads.fate[id])] : []),
    ...number('Size', (id) => bodies.size[id], bytes),
  ];
}

/** @type {number[] | undefined} */
let inOrder;

/** Those that the JIT worked on: the compiled ones first, and of those the hottest. @param {Profile} profile @param {Code} code */
function knownFunctions({ functions: { name, compiles, codeSize, deoptimizations } }, { functions: { loads, aborts, samples } }) {
  /** @type {((func: number) => number)[]} The last counts most. */
  const keys = [(func) => codeSize[func], (func) => compiles[func] + aborts[func], (func) => samples[func], (func) => Math.sign(compiles[func])];
  return (inOrder ??= keys.reduce((rows, key) => sorted(rows, key), indexes(name).filter((func) => loads[func] || aborts[func] || deoptimizations[func])));
}

/** @type {View} */
export const codePanel = {
  id: 'code',
  title: 'Code',
  searchHint: 'Function',
  keys: [['g', 'List functions, loads, or reasons for deoptimizations and aborts']],
  isAvailable: ({ profile }) => profile.has('code') && profile.facts.code.some(({ loads }) => loads),
  async *prepare({ profile }) {
    const code = await loadCode(profile);
    yield code;
    yield knownFunctions(profile, code);
  },
  async mount(element, app) {
    const code = await loadCode(app.profile);
    const { loads, bodies, setbacks } = code;
    const { name } = app.profile.functions;
    const tiers = [...code.tiers.name].sort((a, b) => tierRank(a) - tierRank(b));
    const lists = ['Functions', 'Loads', ...(setbacks.func.length ? ['Reasons'] : [])];
    const listOf = () => lists.find((list) => list.toLowerCase() === app.get('list')) ?? lists[0];
    const choose = (/** @type {string} */ list) => app.set({ list: list.toLowerCase(), codeSort: null });
    const known = knownFunctions(app.profile, code);
    const columns = functionColumns(app, code, known, tiers);
    const onOpen = (/** @type {number} */ row) => {
      if (listOf() === 'Functions') app.openFunction(row);
      else if (listOf() === 'Loads') app.set({ view: 'function', fn: bodies.func[row], body: row });
    };
    const table = new Table(sortedInUrl(app, 'codeSort', { label: 'Code', onOpen }));
    const [top, toolbar] = [h('div', 'panel-heading'), h('div', 'toolbar')];
    element.append(top, toolbar, table.element);
    let headedRange = '';

    function update() {
      const { from, to } = app.filter;
      const hasRange = from > 0 || to < Infinity;
      const isInRange = (/** @type {number} */ ns) => ns >= from && ns < to;
      const matches = app.get('q') ? nameMatcher(app.get('q')) : () => true;
      const loaded = listOf() === 'Loads' || hasRange ? indexes(loads.time).filter((id) => isInRange(loads.time[id])) : [];
      const list = listOf();
      if (headedRange !== `${from} ${to}`) fill(top, heading(app, code, tiers));
      headedRange = `${from} ${to}`;
      fill(toolbar, lists.map((other) => h('button', { 'aria-pressed': String(other === list), onclick: () => choose(other) }, other)),
        hasRange && h('span', 'faint', list === 'Reasons' ? 'In the selected time.' : 'With code that was loaded in the selected time. Figures are of the whole run.'));
      if (list === 'Functions') {
        const wasLoaded = new Set(loaded.map((id) => bodies.func[id]));
        table.show(columns, hasRange || app.get('q') ? known.filter((func) => (!hasRange || wasLoaded.has(func)) && matches(name[func])) : known, app.get('codeSort'));
      } else if (list === 'Loads') {
        const rows = loaded.filter((id) => matches(name[bodies.func[id]]));
        table.show(loadColumns(app, code, rows), rows, app.get('codeSort'));
      } else {
        const events = indexes(setbacks.func).filter((i) => isInRange(setbacks.time[i]) && matches(name[setbacks.func[i]] ?? ''));
        const reasons = reasonsOf(code, events);
        table.show(reasonColumns(app, reasons), indexes(reasons), app.get('codeSort'));
      }
    }

    return {
      update,
      onKey(event) {
        if (event.key !== 'g') return table.onKey(event);
        choose(lists[(lists.indexOf(listOf()) + 1) % lists.length]);
        return true;
      },
    };
  },
};
