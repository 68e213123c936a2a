// What a view is, and what it is given. A new view is one module and a row in views/views.js.
import { Weights } from './data/weights.js';

/** @import { Profile } from './data/profile.js' */
/** @import { Filter } from './data/weights.js' */

/**
 * @typedef {object} View
 * @property {string} id Its name in the URL.
 * @property {string} title
 * @property {(app: App) => boolean} isAvailable Asked after every change. If not, it has no tab.
 * @property {(element: HTMLElement, app: App) => Mounted | Promise<Mounted>} mount Called once, when
 *   it is first shown. The element fills the window below the tabs, is a flex column, and scrolls.
 * @property {(app: App) => Iterable<unknown> | AsyncIterable<unknown>} [prepare] Fills the caches that it will
 *   need, after the first drawing. Input and drawing get their turn at each step, so keep them short.
 * @property {string} [searchHint] If it has one, the search box is shown; its text is get('q').
 * @property {[keys: string, meaning: string][]} [keys] For the help.
 */

/**
 * @typedef {object} Mounted
 * @property {() => void | Promise<void>} update Called while it is shown: after mounting, and after any change of
 *   the state, the theme or its size. `app.weights` is the same object until the filter changes.
 * @property {(event: KeyboardEvent) => boolean} [onKey] Gets the keys that are not typed into a
 *   field, before the shell does, and says whether it used them.
 */

/** @typedef {Record<string, string | number | null>} Changes Null or '' removes a key. */

const NS_PER_MS = 1e6;

/**
 * The state is the URL's fragment. Shared keys: view, fn (the chosen function), q (the search),
 * invert, and the filter's metric, from, to, threads and state. A view may add its own.
 */
export class App {
  #state = new URLSearchParams(location.hash.slice(1));
  /** @type {Weights | undefined} */
  #weights;
  #pendingReplace = 0;
  #onChange;

  /** @param {Profile} profile @param {() => void} onChange */
  constructor(profile, onChange) {
    this.profile = profile;
    this.#onChange = onChange;
    addEventListener('popstate', () => {
      clearTimeout(this.#pendingReplace);
      this.#pendingReplace = 0;
      this.#state = new URLSearchParams(location.hash.slice(1));
      onChange();
    });
  }

  /** It is '' if it is not set, and may be anything, since people edit URLs. @param {string} key */
  get(key) {
    return this.#state.get(key) ?? '';
  }

  /** @param {Changes} changes @returns {string} For a link's href. */
  urlWith(changes) {
    const state = new URLSearchParams(this.#state);
    for (const [key, value] of Object.entries(changes)) {
      if (value === null || value === '') state.delete(key);
      else state.set(key, String(value));
    }
    return `#${state}`.replaceAll('%2C', ',');
  }

  /**
   * @param {Changes} changes
   * @param {{replace?: boolean}} [how] Replace for what Back should skip: typing, a moving cursor.
   */
  set(changes, { replace = false } = {}) {
    const url = this.urlWith(changes);
    if (url === this.urlWith({})) return;
    if (!replace) {
      if (this.#pendingReplace) this.#replaceUrl();
      history.pushState(null, '', url);
    }
    this.#state = new URLSearchParams(url.slice(1));
    // Browsers refuse a page that rewrites its history as fast as a key repeats.
    if (replace) this.#pendingReplace ||= setTimeout(() => this.#replaceUrl(), 150);
    this.#onChange();
  }

  #replaceUrl() {
    clearTimeout(this.#pendingReplace);
    this.#pendingReplace = 0;
    history.replaceState(null, '', this.urlWith({}));
  }

  /** The chosen function, or -1. */
  get func() {
    const func = /^\d+$/.test(this.get('fn')) ? Number(this.get('fn')) : -1;
    return func < this.profile.functions.count ? func : -1;
  }

  /** Goes to a function's page. @param {number} func */
  openFunction(func) {
    this.set({ view: 'function', fn: func });
  }

  /** In nanoseconds; null for the whole run. @param {[from: number, to: number] | null} range */
  setRange(range) {
    const [from, to] = range?.map((ns) => Math.round(ns) / NS_PER_MS) ?? [null, null];
    this.set({ from, to });
  }

  /** @param {number[] | null} threads */
  setThreads(threads) {
    this.set({ threads: threads?.join(',') ?? null });
  }

  /** @returns {Filter} */
  get filter() {
    const { facts, threads, hasWaiting } = this.profile;
    const metric = facts.metrics.find((name) => name === this.get('metric')) ?? facts.metrics[0] ?? 'samples';
    const kept = (this.get('threads').match(/\d+/g) ?? []).map(Number).filter((thread) => thread < threads.count);
    const [from, to] = ['from', 'to'].map((key) => Math.round(Number(this.get(key)) * NS_PER_MS));
    const state = this.get('state');
    return {
      metric,
      from: from > 0 && from < Infinity ? from : 0,
      to: to > Math.max(from || 0, 0) ? to : Infinity,
      threads: kept.length ? kept : null,
      state: hasWaiting && (state === 'running' || state === 'waiting') ? state : 'any',
    };
  }

  /** Under the current filter. */
  get weights() {
    const { filter } = this;
    if (!this.#weights || JSON.stringify(filter) !== JSON.stringify(this.#weights.filter))
      this.#weights = new Weights(this.profile, filter);
    return this.#weights;
  }
}
