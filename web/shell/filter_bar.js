// Shows the filter that every view obeys, and changes it.
import { Weights } from '../data/weights.js';
import { fill, h } from '../ui/dom.js';
import { amountWithUnit, counted, duration } from '../ui/format.js';

/** @import { App } from '../app.js' */

const METRIC_TITLES = { samples: 'Samples', time: 'Traced time', calls: 'Calls', bytes: 'Allocated bytes', allocations: 'Allocations' };
const MAX_LISTED_THREADS = 500;

/** @param {App} app @param {string} key @param {string} label */
function chooser(app, key, label) {
  const element = h('select', { 'aria-label': label });
  element.addEventListener('change', () => app.set({ [key]: element.value }));
  let listed = '';
  /** @param {string[][]} choices Each value and its title. @param {string} chosen */
  const show = (choices, chosen) => {
    if (listed !== String(choices)) fill(element, choices.map(([value, title]) => h('option', { value }, title)));
    listed = String(choices);
    element.value = chosen;
    element.hidden = choices.length < 2;
  };
  return { element, show };
}

/** The threads that have any weight, the busiest first. @param {App} app */
function threadChoices(app) {
  const { profile, filter: { metric } } = app;
  const { name, tid, firstSample } = profile.threads;
  const amounts = metric === 'samples'
    ? name.map((_, thread) => firstSample[thread + 1] - firstSample[thread])
    : new Weights(profile, { ...app.filter, threads: null }).byThread;
  return [...name.keys()]
    .filter((thread) => amounts[thread])
    .sort((a, b) => amounts[b] - amounts[a])
    .slice(0, MAX_LISTED_THREADS)
    .map((thread) => [String(thread), `${name[thread]} ${tid[thread]} · ${amountWithUnit(metric, amounts[thread])}`]);
}

/** @param {App} app */
export function filterBar(app) {
  const { facts: { metrics, durationNs }, hasWaiting } = app.profile;
  const metric = chooser(app, 'metric', 'Metric');
  const threads = chooser(app, 'threads', 'Threads');
  const state = chooser(app, 'state', 'State');
  const range = h('button', { class: 'chip', onclick: () => app.setRange(null) });
  const sum = h('span', 'sum faint');
  /** @type {Record<string, string[][]>} */
  const threadsByMetric = {};

  function update() {
    const { filter } = app;
    const isSampled = filter.metric === 'samples';
    metric.show(metrics.map((name) => [name, METRIC_TITLES[name]]), filter.metric);

    const choices = (threadsByMetric[filter.metric] ??= threadChoices(app));
    const chosen = filter.threads?.join(',') ?? '';
    const others = filter.threads && !choices.some(([value]) => value === chosen) ? [[chosen, counted(filter.threads.length, 'thread')]] : [];
    threads.show(choices.length > 1 || chosen ? [['', 'All threads'], ...others, ...choices] : [], chosen);

    const states = [['', 'Running and waiting'], ['running', 'Running'], ['waiting', 'Waiting']];
    state.show(hasWaiting && isSampled ? states : [], filter.state === 'any' ? '' : filter.state);

    range.hidden = !filter.from && filter.to === Infinity;
    range.textContent = `${duration(filter.from)} – ${duration(filter.to < Infinity ? filter.to : durationNs)}  ✕`;
    range.title = isSampled ? 'Show the whole run (x)' : 'Traced calls are sums over the whole run, so the range does not apply to them';
    range.classList.toggle('unused', !isSampled);
    sum.textContent = metrics.length ? amountWithUnit(filter.metric, app.weights.sum) : '';
  }

  return {
    element: h('div', 'filters', sum, range, metric.element, threads.element, state.element),
    update,
    nextMetric: () => app.set({ metric: metrics[(metrics.indexOf(app.filter.metric) + 1) % metrics.length] ?? null }),
    clear: () => app.set({ from: null, to: null, threads: null, state: null }),
  };
}
