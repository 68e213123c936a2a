import { TOP } from '../data/profile.js';
import { Weights, oncePer } from '../data/weights.js';
import { fill, h } from '../ui/dom.js';
import { amount, bytes, count, counted, duration, percent } from '../ui/format.js';
import { card, emptyNote, functionLink, stat, tierBar, tierLabel } from '../ui/parts.js';
import { tierRank } from '../ui/theme.js';
import { hasOwnStory } from './function_columns.js';

/** @import { App, View } from '../app.js' */
/** @import { Facts, Profile } from '../data/profile.js' */
/** @import { Section } from '../data/section.js' */
/** @import { Child } from '../ui/dom.js' */

const LISTED_FUNCTIONS = 12;
const LISTED_LIBRARIES = 6;
const FINDINGS_IN_SIGHT = 4;
const MAX_FINDINGS = 200;

const SUBJECTS = { samples: 'Time', time: 'Traced time', calls: 'Calls', bytes: 'Allocated bytes', allocations: 'Allocations' };

/** The rows with the largest values above 0. @param {ArrayLike<number>} values @param {number} limit */
function largest(values, limit) {
  /** @type {number[]} */
  const best = [];
  for (let row = 0; row < values.length; row++) {
    if (values[row] <= (best.length < limit ? 0 : values[best[limit - 1]])) continue;
    best.push(row);
    best.sort((a, b) => values[b] - values[a]).splice(limit);
  }
  return best;
}

/** @param {(string | false)[]} titles One that starts with "#" is of numbers. @param {Child[][]} rows */
function shortTable(titles, rows) {
  const shown = [...titles.keys()].filter((i) => titles[i] !== false);
  const classOf = (/** @type {number} */ i) => (String(titles[i]).startsWith('#') ? 'number' : titles[i] ? 'text' : 'chart');
  return h('table', {},
    h('thead', {}, h('tr', {}, shown.map((i) => h('th', classOf(i), String(titles[i]).replace('#', ''))))),
    h('tbody', {}, rows.map((row) => h('tr', {}, shown.map((i) => h('td', classOf(i), row[i]))))));
}

/** @param {Weights} weights */
function sampleStats(weights) {
  const { profile, filter, sum } = weights;
  const { facts, functions, nodes } = profile;
  const { self } = weights.functions();
  let named = 0;
  for (let func = 0; func < self.length; func++) named += self[func] * functions.isNamed[func];
  let cut = 0;
  for (let node = TOP + 1; node < nodes.count; node = nodes.end[node])
    if (nodes.func[node] === facts.cutFunc) cut = weights.nodes().total[node];
  const isMixed = profile.hasWaiting && filter.state === 'any';
  return [
    stat(count(sum), facts.periodNs ? `samples, ${duration(sum * facts.periodNs)} in all` : 'samples'),
    isMixed && stat(percent(new Weights(profile, { ...filter, state: 'waiting' }).sum, sum), 'waiting'),
    stat(percent(named, sum), 'named'),
    stat(percent(sum - cut, sum), 'whole stacks'),
  ];
}

/** @param {Weights} weights */
function statsCard(weights) {
  const { profile: { facts }, filter, sum } = weights;
  const span = Math.min(filter.to, facts.durationNs) - filter.from;
  const threads = weights.byThread.filter(Boolean).length;
  const codeSum = (/** @type {'loads' | 'compiles' | 'size'} */ key) => facts.code.reduce((total, row) => total + row[key], 0);
  const ofRun = span < facts.durationNs || filter.threads ? ' in the run' : '';
  /** @param {number} n @param {string} noun */
  const tally = (n, noun) => n > 0 && stat(count(n), `${noun}${n === 1 ? '' : 's'}${ofRun}`);
  const stats = [
    span > 0 && stat(duration(span), span < facts.durationNs ? `of ${duration(facts.durationNs)}` : 'elapsed'),
    ...(!sum ? [] : filter.metric === 'samples' ? sampleStats(weights) : [stat(amount(filter.metric, sum), SUBJECTS[filter.metric].toLowerCase())]),
    threads > 1 && stat(count(threads), 'threads'),
    tally(facts.lostSamples, 'lost sample'),
    tally(codeSum('compiles'), 'compile') || tally(codeSum('loads'), 'code load'),
    codeSum('size') > 0 && stat(bytes(codeSum('size')), 'of generated code'),
    tally(facts.deoptimizations, 'deoptimization'),
    tally(facts.aborts, 'abort'),
  ];
  return stats.some(Boolean) && h('section', 'card stats', stats);
}

/** @param {Weights} weights */
function tiersCard(weights) {
  const { profile: { facts, tiers }, filter: { metric }, sum } = weights;
  const byTier = weights.byTier();
  const names = [...new Set([...tiers.filter((_, i) => byTier[i]), ...facts.code.map(({ tier }) => tier)])];
  if (!names.length) return null;
  const rows = names.sort((a, b) => tierRank(a) - tierRank(b)).map((tier) => {
    const weight = byTier[tiers.indexOf(tier)] ?? 0;
    const code = facts.code.find((row) => row.tier === tier);
    return [tierLabel(tier), weight > 0 && percent(weight, sum), weight > 0 && amount(metric, weight), code && count(code.loads), code && bytes(code.size)];
  });
  const hasCode = facts.code.length > 0;
  const bar = sum ? tierBar(tiers, byTier) : tierBar(facts.code.map(({ tier }) => tier), facts.code.map(({ size }) => size));
  return card(`${sum ? SUBJECTS[metric] : 'Code'} by tier`, h('div', 'wide-bar', bar),
    shortTable(['Tier', sum > 0 && '#Share', sum > 0 && `#${metric === 'samples' ? 'Samples' : SUBJECTS[metric]}`, hasCode && '#Bodies', hasCode && '#Code'], rows));
}

const librariesOf = oncePer((/** @type {Profile} */ { functions: { library, isGenerated } }) => {
  /** @type {Map<string, number>[]} */
  const idsByKind = [new Map(), new Map()];
  /** @type {string[]} */
  const names = [];
  const idOf = new Int32Array(library.length);
  for (let func = 0; func < library.length; func++) {
    const ids = idsByKind[isGenerated[func] ? 1 : 0];
    const name = library[func];
    if (!ids.has(name)) ids.set(name, names.push(isGenerated[func] && name && name !== 'generated' ? `generated by ${name}` : name || 'unknown') - 1);
    idOf[func] = ids.get(name) ?? 0;
  }
  return { names, idOf };
});

/** @param {Weights} weights */
function librariesCard({ profile, stackSelf, filter, sum }) {
  const { nodes: { func }, stacks: { node, tier }, tiers } = profile;
  const { names, idOf } = librariesOf(profile);
  if (names.length < 2 || filter.metric !== 'samples') return null;
  const sums = new Float64Array(names.length * tiers.length);
  for (let stack = 1; stack < node.length; stack++)
    if (stackSelf[stack]) sums[idOf[func[node[stack]]] * tiers.length + tier[stack]] += stackSelf[stack];
  const byTier = names.map((_, id) => sums.subarray(id * tiers.length, (id + 1) * tiers.length));
  const totals = byTier.map((amounts) => amounts.reduce((a, b) => a + b, 0));
  const best = largest(totals, LISTED_LIBRARIES);
  return best.length > 1 && card('Time by library', shortTable(['#Self', '', 'Library'],
    best.map((id) => [percent(totals[id], sum), tierBar(tiers, byTier[id], totals[id] / totals[best[0]]), names[id]])));
}

/** These have no links, so they stay good until the filter changes. */
const summariesOf = oncePer((/** @type {Weights} */ weights) => ({ stats: statsCard(weights), sums: h('div', {}, tiersCard(weights), librariesCard(weights)) }));

/** Of equals, the largest first. */
const mostCompiled = oncePer((/** @type {Profile} */ profile) => {
  const { compiles, codeSize } = profile.functions;
  return largest(codeSize.map((size, func) => (hasOwnStory(profile, func) ? compiles[func] + 1 - 1 / (2 + size) : 0)), LISTED_FUNCTIONS);
});

/** @param {App} app @param {number} func */
const nameAndPlace = (app, func) => h('div', 'named', functionLink(app, func), h('span', 'name faint', app.profile.placeOf(func)));

/** @param {App} app */
const allFunctionsLink = (app) => h('a', { class: 'more', href: app.urlWith({ view: 'functions' }) }, 'All functions');

/** @param {App} app */
function hottestCard(app) {
  const { weights, profile } = app;
  const { self, total } = weights.functions();
  const best = largest(self, LISTED_FUNCTIONS);
  const rows = best.map((func) => [
    percent(self[func], weights.sum),
    tierBar(profile.tiers, weights.tiersOf(func), self[func] / self[best[0]]),
    percent(total[func], weights.sum),
    nameAndPlace(app, func),
  ]);
  return rows.length > 0 && card('Hottest functions', shortTable(['#Self', '', '#Total', 'Function'], rows), allFunctionsLink(app));
}

/** @param {App} app */
function compiledCard(app) {
  const { compiles, codeSize } = app.profile.functions;
  const best = mostCompiled(app.profile).slice(0, app.weights.sum ? LISTED_FUNCTIONS / 2 : LISTED_FUNCTIONS);
  const rows = best.map((func) => [count(compiles[func]), bytes(codeSize[func]), nameAndPlace(app, func)]);
  return rows.length > 0 && card('Compiled most often', shortTable(['#Compiles', '#Code', 'Function'], rows), !app.weights.sum && allFunctionsLink(app));
}

/** @param {App} app @param {Section} section */
function findingsCard(app, section) {
  const [titles, evidences, advices] = ['title', 'evidence', 'advice'].map((name) => section.texts(`findings.${name}`));
  const items = Array.from(section.ids('findings.func').subarray(0, MAX_FINDINGS), (func, i) =>
    h('div', 'finding',
      h('a', { href: app.urlWith({ view: 'function', fn: func }) }, titles[i]), ' ', h('span', 'faint', app.profile.placeOf(func)),
      h('p', {}, evidences[i]), h('p', 'faint', `Try: ${advices[i]}`)));
  const rest = items.splice(FINDINGS_IN_SIGHT);
  const unlisted = titles.length > MAX_FINDINGS && h('p', 'faint', `"jitbeacon code --findings" lists all ${count(titles.length)}.`);
  return card('Findings', items, rest.length > 0 && h('details', {}, h('summary', {}, counted(rest.length, 'more finding')), rest, unlisted));
}

/** @param {Facts} facts */
function aboutCard({ command, sampler, periodNs, format, notes, inferredSamples }) {
  const source = sampler && periodNs ? `Sampled ${count(1e9 / periodNs)} times a second with ${sampler}.` : `Read from a file of the kind "${format}".`;
  return card('About this profile', command && h('p', 'mono', command), h('p', 'faint', source),
    inferredSamples > 0 && h('p', 'faint', `Some frames of ${counted(inferredSamples, 'sample')} were inferred, by a scan of the stack.`),
    notes.map(({ text, isWarning }) => h('p', isWarning ? 'warning' : 'faint', `${isWarning ? 'Warning' : 'Note'}: ${text}`)));
}

/** @param {Facts} facts */
function whyNothing({ metrics, code, periodNs }) {
  if (metrics.length) return 'The filters keep nothing. Press x to clear them.';
  if (code.length && !periodNs) return 'This file has code but no samples. To see where the time goes, run the program with "jitbeacon record".';
  return periodNs ? 'There are no samples: the program hardly used the processor. Give it more work, or raise -F.' : 'This file has neither samples nor code.';
}

/** @type {View} */
export const overview = {
  id: 'overview',
  title: 'Overview',
  isAvailable: () => true,
  async mount(element, app) {
    const { profile } = app;
    const findings = profile.has('findings') ? await profile.section('findings') : null;
    let shownUrl = '';
    const update = () => {
      if (shownUrl === app.urlWith({})) return;
      shownUrl = app.urlWith({});
      const { weights } = app;
      fill(element, h('div', 'page overview',
        summariesOf(weights).stats,
        !weights.sum && h('section', 'card', emptyNote(whyNothing(profile.facts))),
        findings && findingsCard(app, findings),
        h('div', 'columns',
          summariesOf(weights).sums,
          h('div', {}, hottestCard(app), compiledCard(app))),
        aboutCard(profile.facts)));
    };
    return { update };
  },
};
