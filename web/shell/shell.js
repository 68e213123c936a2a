// The frame around the views: title, filters, tabs, search and keys.
import { App } from '../app.js';
import { fill, h } from '../ui/dom.js';
import { strips, views } from '../views/views.js';
import { filterBar } from './filter_bar.js';
import { showHelp } from './help.js';

/** @import { Mounted, View } from '../app.js' */
/** @import { Profile } from '../data/profile.js' */

const FIRST_PAINT_MS = 50;

const systemIsDark = matchMedia('(prefers-color-scheme: dark)');

const painted = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve, FIRST_PAINT_MS)));
const spareMoment = () => new Promise((resolve) => setTimeout(resolve));

export class Shell {
  #tabs = h('nav', { class: 'tabs', 'aria-label': 'Views' });
  #search = h('input', { type: 'search', class: 'search', 'aria-label': 'Search', spellcheck: 'false' });
  #strips = h('div', 'strips');
  #main = h('main');
  /** @type {Map<View, {element: HTMLElement, mounting: Promise<Mounted>}>} */
  #panels = new Map();
  /** @type {Mounted[]} The current view first. */
  #shown = [];
  #renders = 0;
  #isQueued = false;
  #app;
  #filters;

  /** @param {Profile} profile */
  constructor(profile) {
    const { title, command } = profile.facts;
    this.#app = new App(profile, () => this.#queueRender());
    this.#filters = filterBar(this.#app);
    document.title = `${title} – jitbeacon`;
    document.body.append(
      h('header', {},
        h('span', 'brand', 'jitbeacon'),
        h('h1', { title: command }, title, h('span', 'faint', command)),
        this.#filters.element,
        h('button', { class: 'icon', title: 'Light or dark (t)', 'aria-label': 'Light or dark', onclick: () => this.#switchTheme() }, '◐'),
        h('button', { class: 'icon', title: 'Keys (?)', 'aria-label': 'Keys', onclick: () => this.#help() }, '?')),
      this.#strips,
      h('div', 'tab-bar', this.#tabs, this.#search),
      this.#main);
    this.#search.addEventListener('input', () => this.#app.set({ q: this.#search.value }, { replace: true }));
    addEventListener('keydown', (event) => this.#onKey(event));
    addEventListener('resize', () => this.#queueRender());
    systemIsDark.addEventListener('change', () => this.#queueRender());
  }

  #available() {
    return views.filter((view) => view.isAvailable(this.#app));
  }

  #current() {
    return this.#available().find(({ id }) => id === this.#app.get('view')) ?? views[0];
  }

  #isDark() {
    return this.#app.get('theme') === 'dark' || (this.#app.get('theme') !== 'light' && systemIsDark.matches);
  }

  #switchTheme() {
    const wantsDark = !this.#isDark();
    this.#app.set({ theme: wantsDark === systemIsDark.matches ? null : wantsDark ? 'dark' : 'light' }, { replace: true });
  }

  #help() {
    showHelp([this.#current(), ...strips.filter((strip) => strip.isAvailable(this.#app))]);
  }

  #queueRender() {
    if (this.#isQueued) return;
    this.#isQueued = true;
    queueMicrotask(() => {
      this.#isQueued = false;
      this.render();
    });
  }

  /** @param {View} view */
  #panel(view) {
    let panel = this.#panels.get(view);
    if (!panel) {
      const element = h('div', { class: 'view', 'data-view': view.id, tabindex: -1 });
      (strips.includes(view) ? this.#strips : this.#main).append(element);
      panel = { element, mounting: Promise.resolve(view.mount(element, this.#app)) };
      this.#panels.set(view, panel);
    }
    return panel;
  }

  /** @param {View} current */
  #drawTabs(current) {
    fill(this.#tabs, this.#available().map((view, i) =>
      h('a', { href: this.#app.urlWith({ view: view.id }), title: i < 9 && `Key: ${i + 1}`, 'aria-current': view === current && 'page' }, view.title)));
    this.#search.hidden = !current.searchHint;
    this.#search.placeholder = `${current.searchHint}  ( / )`;
    if (this.#search.value !== this.#app.get('q')) this.#search.value = this.#app.get('q');
  }

  async render() {
    const turn = ++this.#renders;
    const current = this.#current();
    const wanted = [current, ...strips.filter((strip) => strip.isAvailable(this.#app))];
    document.body.setAttribute('aria-busy', 'true');
    document.documentElement.dataset.theme = this.#isDark() ? 'dark' : 'light';
    this.#drawTabs(current);
    this.#filters.update();
    for (const [view, { element }] of this.#panels) element.hidden = !wanted.includes(view);
    const shown = await Promise.all(wanted.map((view) => this.#panel(view).mounting));
    if (turn !== this.#renders) return;
    this.#shown = shown;
    // The strips go first, since the view gets the height that they leave.
    await Promise.all([...shown].reverse().map((mounted) => mounted.update()));
    if (turn !== this.#renders) return;
    if (document.activeElement === document.body || document.activeElement?.closest('[hidden]'))
      this.#panel(current).element.focus({ preventScroll: true });
    document.body.setAttribute('aria-busy', 'false');
  }

  /** Uses the time in which people read the first drawing. */
  async prepareViews() {
    await painted();
    for (const view of this.#available())
      for await (const step of view.prepare?.(this.#app) ?? []) await Promise.all([step, spareMoment()]);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const target = /** @type {HTMLElement} */ (event.target);
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || target.closest('dialog')) return;
    if (target === this.#search) {
      if (!['Escape', 'Enter', 'ArrowDown'].includes(event.key)) return;
      event.preventDefault();
      this.#panel(this.#current()).element.focus({ preventScroll: true });
      if (event.key === 'Escape') this.#app.set({ q: null }, { replace: true });
      else this.#shown[0]?.onKey?.(event);
      return;
    }
    const isPress = (event.key === 'Enter' || event.key === ' ') && target.closest('a, button, summary');
    if (isPress || target.closest('input, select, textarea')) return;
    if (this.#shown.some((mounted) => mounted.onKey?.(event)) || this.#onOwnKey(event.key)) event.preventDefault();
  }

  /** @param {string} key */
  #onOwnKey(key) {
    const available = this.#available();
    const step = { '[': available.length - 1, ']': 1 }[key];
    const tab = available[step ? (available.indexOf(this.#current()) + step) % available.length : Number(key) - 1];
    if (tab) this.#app.set({ view: tab.id });
    else if (key === '/' && !this.#search.hidden) this.#search.select();
    else if (key === '?') this.#help();
    else if (key === 't') this.#switchTheme();
    else if (key === 'm') this.#filters.nextMetric();
    else if (key === 'x') this.#filters.clear();
    else if (key === 'Escape') this.#app.set({ q: null });
    else return false;
    return true;
  }
}
