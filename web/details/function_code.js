// The part of a function's page about its code: its bodies, its setbacks, and one body's listing.
import { fill, h } from '../ui/dom.js';
import { bytes, counted } from '../ui/format.js';
import { card, tierLabel } from '../ui/parts.js';
import { bodyColumns, loadsByTier, reasonColumns } from './body_table.js';
import { bodiesOf, countSites, indexesOf, narrowsSamples, reasonsOf } from './code_data.js';
import { arrange, loadListing } from './listing_data.js';
import { ListingView } from './listing_view.js';
import { indexes, moment, remark, ShortTable, sum } from './widgets.js';

/** @import { App } from '../app.js' */
/** @import { Weights } from '../data/weights.js' */
/** @import { Code } from './code_data.js' */
/** @import { Listing } from './listing_data.js' */

const BODIES_IN_SIGHT = 6;

/** @param {string} word */
const shellWord = (word) => (/^[\w./+][\w./+-]*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

export class FunctionCode {
  #bodies = new ShortTable({ label: 'Bodies', onSelect: (id) => this.#chooseBody(id) }, BODIES_IN_SIGHT);
  #reasons = new ShortTable({ label: 'Deoptimizations and aborts' }, 5);
  #heading = h('div', 'listing-heading');
  #panes = h('div');
  #byTier = h('div', 'by-tier');
  bodiesCard = card('Compiled bodies', this.#byTier, this.#bodies.element);
  reasonsCard = card('Deoptimizations and aborts', this.#reasons.element);
  listingCard = h('section', 'card listing', this.#heading, this.#panes);
  /** @type {number[]} */
  #ids = [];
  /** @type {{id: number, listing?: Listing, view?: ListingView}} */
  #shown = { id: -1 };
  /** @type {{weights: Weights, counts: ReturnType<typeof countSites>} | undefined} */
  #filtered;
  #drawnFor = '';
  #row = '';
  #turns = 0;
  #app;
  #code;

  /** @param {App} app @param {Code} code */
  constructor(app, code) {
    this.#app = app;
    this.#code = code;
  }

  /** @param {number} id */
  #chooseBody(id) {
    this.#app.set({ body: id, at: null }, { replace: true });
  }

  /** Null if the figures of the whole run are to be shown. */
  #countFiltered() {
    const { weights, profile } = this.#app;
    if (!narrowsSamples(weights.filter) || !profile.has('sites')) return null;
    if (this.#filtered?.weights !== weights) this.#filtered = { weights, counts: countSites(weights, this.#code.bodies.func.length) };
    return this.#filtered.counts;
  }

  /** The URL's, or else the hottest of the function's own. @param {Map<number, number>} depths @param {{self: Float64Array, total: Float64Array}} samples */
  #bodyToShow(depths, { self, total }) {
    const { bodies, loads } = this.#code;
    if (this.#app.get('body') && depths.has(Number(this.#app.get('body')))) return Number(this.#app.get('body'));
    const merits = (/** @type {number} */ id) => [Number(depths.get(id) !== -1 && self[id] > 0), self[id], total[id], Number(bodies.listedIn[id] >= 0), loads.executions[id] ?? 0, Number(depths.get(id) === 0), id];
    return this.#ids.reduce((best, id) => {
      const others = merits(best);
      return (merits(id).map((merit, i) => merit - others[i]).find(Boolean) ?? 0) > 0 ? id : best;
    }, this.#ids[0] ?? -1);
  }

  /** @param {number} id */
  async #open(id) {
    const group = this.#code.bodies.listedIn[id] ?? -1;
    const listing = group < 0 ? undefined : await loadListing(this.#app.profile, group, id);
    const onChoose = (/** @type {number} */ row) => this.#app.set({ body: id, at: (this.#row = `${id}.${row}`) }, { replace: true });
    return { id, listing, view: listing?.texts ? new ListingView(this.#app, arrange(listing), onChoose) : undefined };
  }

  #remarks() {
    const { id, listing } = this.#shown;
    const { profile, filter } = this.#app;
    const command = (options = '') => h('code', {}, `jitbeacon annotate ${shellWord(profile.facts.title)} ${id}${options}`);
    if (!listing) return [remark('This listing was left out to keep the page small. To see it: ', command())];
    if (!listing.texts) return [remark(`Its bytes cannot be shown: ${listing.caveat}.`)];
    const { places = [], changes, changedLaterNs, caveat } = listing;
    const lacksText = places.length > 0 && !places.some(({ text }) => text);
    const isRecursive = sum(listing.sites?.map(([, , , self, calls]) => self + calls) ?? []) > this.#code.bodies.total[id];
    return [
      isRecursive && remark('It is recursive, so a sample can count at several of its calls, and again in the sum for a line.'),
      listing.notes?.length === 1 && remark(`The JIT's note: ${listing.notes[0][1]}`),
      caveat && remark(`Note: ${caveat}.`),
      changes && remark(h('span', 'patched', counted(changes.length, 'instruction')), ' changed since it was emitted.'),
      Boolean(changedLaterNs) && remark(`It was changed again at ${moment(changedLaterNs ?? 0)}. For its last state: `, command(` --at ${((changedLaterNs ?? 0) / 1e9 + 0.0005).toFixed(3)}`)),
      places.some(({ isNewer }) => isNewer) && remark('The source is newer than the recording, so its text may not fit.'),
      lacksText && remark(this.#code.hasSource ? 'Its source files were not found when this page was made.' : 'This page was made without source text.'),
      narrowsSamples(filter) && profile.samples.count > 0 && !profile.has('sites') &&
        remark('These are the samples of the whole run. For a part of it: ', command(' --from TIME --to TIME --thread TID')),
    ];
  }

  #drawHeading() {
    const { id, listing, view } = this.#shown;
    const { bodies } = this.#code;
    fill(this.#heading,
      h('div', 'title-row',
        h('h2', {}, `Body ${id}`), tierLabel(bodies.tier[id]),
        h('span', 'faint', `${bytes(bodies.size[id])}${listing?.address ? ` at ${listing.address}` : ''}`),
        h('span', 'spacer'),
        view && h('button', { title: 'Key: b', 'aria-pressed': String(Boolean(this.#app.get('bytes'))), onclick: () => this.#switchBytes() }, 'Bytes')),
      this.#remarks());
  }

  #switchBytes() {
    this.#app.set({ bytes: this.#app.get('bytes') ? null : 1 }, { replace: true });
  }

  /** @param {boolean} isNew */
  #showRow(isNew) {
    const { id, view, listing } = this.#shown;
    if (!view || (!isNew && this.#row === this.#app.get('at'))) return;
    this.#row = this.#app.get('at');
    const [body, row] = this.#row.split('.').map(Number);
    const isValid = body === id && Number.isInteger(row) && row >= 0 && row < (listing?.texts?.split('\n').length ?? 0);
    const wanted = isValid ? row : view.hotRows[0];
    if (wanted !== undefined) view.show(wanted);
  }

  async update() {
    const [app, code, turn] = [this.#app, this.#code, ++this.#turns];
    const key = JSON.stringify([app.func, app.filter, app.get('bytes'), app.get('theme')]);
    const isSameBody = app.get('body') === String(this.#shown.id);
    if (key === this.#drawnFor && isSameBody) return this.#showRow(false);

    const counts = await this.#countFiltered();
    if (turn !== this.#turns) return;
    const depths = bodiesOf(code, app.func);
    this.#ids = [...depths.keys()];
    const id = this.#bodyToShow(depths, counts?.bodies ?? code.bodies);
    const isNew = id !== this.#shown.id;
    const shown = isNew ? await this.#open(id) : this.#shown;
    if (turn !== this.#turns) return;
    [this.#shown, this.#drawnFor] = [shown, key];

    const events = indexesOf(code.setbacks.func, app.func);
    const reasons = reasonsOf(code, events);
    this.reasonsCard.hidden = !reasons.length;
    this.#reasons.show(reasonColumns(app, reasons), indexes(reasons));
    this.bodiesCard.hidden = this.listingCard.hidden = id < 0;
    if (id < 0) return;
    this.bodiesCard.hidden = this.#ids.length === 1 && id >= code.loads.count && depths.get(id) === 0;
    this.#byTier.hidden = this.#ids.length <= BODIES_IN_SIGHT;
    fill(this.#byTier, loadsByTier(app, code, this.#ids));
    this.#bodies.show(bodyColumns(app, code, depths, counts?.bodies ?? code.bodies), this.#ids);
    this.#bodies.select(id);
    this.#drawHeading();
    if (isNew) fill(this.#panes, shown.view?.element);
    shown.view?.update(counts?.sites);
    this.#showRow(isNew);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const step = { '.': 1, ',': this.#ids.length - 1 }[event.key];
    if (step && this.#ids.length) this.#chooseBody(this.#ids[(this.#ids.indexOf(this.#shown.id) + step) % this.#ids.length]);
    else if (event.key === 'b' && this.#shown.view) this.#switchBytes();
    else return this.#shown.view?.onKey(event) ?? false;
    return true;
  }
}
