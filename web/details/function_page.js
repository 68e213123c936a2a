import { neighboursOf } from '../data/neighbours.js';
import { fill, h } from '../ui/dom.js';
import { amountWithUnit, bytes, duration, percent } from '../ui/format.js';
import { card, stat, tierBar, tierLabel, tierShares } from '../ui/parts.js';
import { neighbourTable } from '../views/function_table.js';
import { allocationColumns } from './allocations_panel.js';
import { indexesOf, loadCode } from './code_data.js';
import { FunctionCode } from './function_code.js';
import { CALL, loadTraced, MADE } from './traced_data.js';
import { indexes, ShortTable, stats, sum } from './widgets.js';

/** @import { App, View } from '../app.js' */
/** @import { Section } from '../data/section.js' */
/** @import { Code } from './code_data.js' */
/** @import { Traced } from './traced_data.js' */

/** @param {App} app @param {Code | false} code @param {Traced | false} traced */
function figures({ func, weights, profile: { functions } }, code, traced) {
  const row = (traced && traced.functions.find((calls) => calls[CALL.func] === func)) || [];
  const share = (/** @type {number} */ n) => percent(n, row[CALL.calls]);
  const ofCode = (/** @type {keyof Code['functions']} */ key) => (code ? code.functions[key][func] : 0);
  const all = stats(
    [row[CALL.calls] ?? 0, 'calls'],
    [row[CALL.compiled] ?? 0, 'compiled', share],
    [row[CALL.inlined] ?? 0, 'inlined', share],
    [row[CALL.osr] ?? 0, 'on-stack replacements'],
    [functions.compiles[func], 'compiles'],
    [functions.codeSize[func], 'of code', bytes],
    [ofCode('compileNs'), 'compiling', duration],
    [ofCode('bridges'), 'bridges'],
    [ofCode('guards'), 'guards'],
    [ofCode('aborts'), 'aborts'],
    [functions.deoptimizations[func] || (row[CALL.deoptimizations] ?? 0), 'deoptimizations']);
  if (weights.sum)
    all.prepend(...Object.entries(weights.functions()).map(([key, amounts]) =>
      stat(percent(amounts[func], weights.sum), `${key}, ${amountWithUnit(weights.filter.metric, amounts[func])}`)));
  return all;
}

/** @param {App} app */
function title({ func, weights, profile: { functions, tiers } }) {
  const { name, file, line, library } = functions;
  const amounts = weights.filter.metric === 'samples' ? weights.tiersOf(func) : [];
  const shares = tierShares(tiers, amounts);
  return h('div', 'title-row',
    h('div', 'function-title', h('h2', {}, name[func]), h('span', 'faint', [file[func] && `${file[func]}${line[func] ? `:${line[func]}` : ''}`, library[func]].filter(Boolean).join(' · '))),
    shares.length > 0 && h('div', 'function-tiers', tierBar(tiers, amounts),
      h('div', {}, shares.map(({ tier, amount }) => h('span', {}, tierLabel(tier), h('span', 'faint', ` ${percent(amount, sum(amounts))}`))))));
}

/** @param {Section} section @param {number} func */
function findings(section, func) {
  const own = indexesOf(section.ids('findings.func'), func);
  const [titles, evidence, advice] = ['title', 'evidence', 'advice'].map((column) => (own.length ? section.texts(`findings.${column}`) : []));
  return own.map((i) => h('div', 'function-finding', h('strong', 'warning', titles[i]), h('div', {}, evidence[i]), h('div', 'faint', `Try: ${advice[i]}`)));
}

/** @type {View} */
export const functionPage = {
  id: 'function',
  title: 'Function',
  keys: [
    [', .', 'The previous or the next body'],
    ['↑ ↓', 'Move in the listing'],
    ['← →', 'Go between source, IR and machine code'],
    ['n N', 'The next or the previous hottest instruction'],
    ['Enter', 'Follow a jump or a call'],
    ['Backspace', 'Go back to the jump'],
    ['b', 'Show the bytes of instructions'],
  ],
  isAvailable: (app) => app.func >= 0,
  async mount(element, app) {
    const { profile } = app;
    const [code, currentTraced, found] = await Promise.all([
      profile.has('code') && loadCode(profile),
      profile.has('traced') && loadTraced(app),
      profile.has('findings') && profile.section('findings'),
    ]);
    const top = h('section', 'card');
    const own = code && new FunctionCode(app, code);
    const made = new ShortTable({ label: 'Allocations' }, 6);
    const madeCard = card('Allocations', made.element);
    const callers = neighbourTable(app, 'Callers', 'Nothing calls it.');
    const callees = neighbourTable(app, 'Callees', 'It calls nothing.');
    const neighbours = h('section', 'card function-neighbours', callers.table.element, callees.table.element);
    element.append(h('div', 'page function-page', top, neighbours, madeCard, own && [own.reasonsCard, own.bodiesCard, own.listingCard]));
    /** @type {unknown[]} */
    let drawnFor = [];

    function drawFigures() {
      const traced = currentTraced && currentTraced();
      const sites = traced ? traced.allocations.filter((site) => site[MADE.func] === app.func).sort((a, b) => b[MADE.bytes] - a[MADE.bytes] || b[MADE.objects] - a[MADE.objects]) : [];
      fill(top, title(app), figures(app, code, traced), found && findings(found, app.func));
      madeCard.hidden = !sites.length;
      if (traced) made.show(allocationColumns(app, traced, sites, 'type'), indexes(sites));
      neighbours.hidden = !app.weights.functions().total[app.func];
      const sums = neighboursOf(app.weights, app.func);
      callers.show(sums.callers);
      callees.show(sums.callees);
    }

    return {
      async update() {
        if (drawnFor[0] !== app.func) element.scrollTop = 0;
        if (drawnFor[0] !== app.func || drawnFor[1] !== app.weights) drawFigures();
        drawnFor = [app.func, app.weights];
        if (own) await own.update();
      },
      onKey: (event) => own && own.onKey(event),
    };
  },
};
