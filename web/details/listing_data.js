// One body's source, IR and machine code as three lists of items, each of which knows the rows of
// machine code that it stands for. See src/report/view/listing_json.c.

/** @import { Profile } from '../data/profile.js' */

/** @typedef {{file: string, line: number, inlined: string, caller: number, text: string, isNewer: boolean}} Place */

/**
 * A list is absent if it would be empty. Each of its entries starts with a row.
 * @typedef {object} Listing
 * @property {string} caveat Without `texts`, why there are no bytes.
 * @property {string} [address]
 * @property {string} [texts] A line for each row,
 * @property {string} [arrows] as here,
 * @property {string} [bytes] and a word here.
 * @property {Place[]} [places]
 * @property {[row: number, place: number][]} [placeRuns]
 * @property {[row: number, name: string][]} [targets]
 * @property {[row: number, to: number, closesLoop: boolean][]} [jumps]
 * @property {[row: number, func: number][]} [callees]
 * @property {[row: number, before: [text: string, target: string][], ns: number | null][]} [changes]
 * @property {[row: number, text: string][]} [notes]
 * @property {[row: number, text: string][]} [events]
 * @property {[site: number, row: number, rowOfCalls: number, self: number, calls: number][]} [sites]
 * @property {number | null} [changedLaterNs]
 */

/**
 * @typedef {object} Item
 * @property {'heading' | 'line' | 'note' | 'instruction' | 'event' | 'was'} kind
 * @property {string} text
 * @property {number[]} rows
 * @property {number[]} [ownRows] Of a line: those that are not in calls inlined there.
 * @property {string} [label] A line's number, or a heading's file.
 * @property {boolean} [followsGap]
 */

/** @param {Profile} profile @param {number} group @param {number} body */
export async function loadListing(profile, group, body) {
  const { facts } = await profile.section(`listings-${group}`);
  return /** @type {{listings: Record<number, Listing>}} */ (facts).listings[body];
}

/** @template T @param {[number, T, ...unknown[]][]} entries */
const byRow = (entries = []) => new Map(entries.map(([row, value]) => [row, value]));

/** @param {Listing} listing @param {number} count */
function sourceItems({ places = [], placeRuns = [] }, count) {
  /** @type {Map<string, {place: Place, lines: Map<number, Item>}>} */
  const groups = new Map();
  const lineOf = (/** @type {Place} */ place) => {
    const key = `${place.inlined}\n${place.file}`;
    const group = groups.get(key) ?? { place, lines: new Map() };
    const line = group.lines.get(place.line) ?? { kind: 'line', text: place.text, label: String(place.line || '?'), rows: [], ownRows: [] };
    groups.set(key, group).get(key)?.lines.set(place.line, line);
    return /** @type {Item} */ (line);
  };
  placeRuns.forEach(([first, innermost], i) => {
    const end = placeRuns[i + 1]?.[0] ?? count;
    const lines = new Set();
    for (let at = innermost; at >= 0; at = places[at].caller) {
      const line = lineOf(places[at]);
      if (lines.has(line)) continue;
      lines.add(line);
      for (let row = first; row < end; row++) {
        line.rows.push(row);
        if (at === innermost) line.ownRows?.push(row);
      }
    }
  });
  return [...groups.values()]
    .sort((a, b) => Number(a.place.inlined !== '') - Number(b.place.inlined !== ''))
    .flatMap(({ place, lines }) => [
      /** @type {Item} */ ({ kind: 'heading', text: place.inlined, label: place.file, rows: [] }),
      ...[...lines].sort(([a], [b]) => a - b).map(([line, item], i) => ({ ...item, followsGap: i > 0 && !lines.has(line - 1) })),
    ]);
}

/** Of several notes in one place, the last has the code. @param {Listing} listing @param {number} count */
function noteItems({ notes = [] }, count) {
  return notes.map(([first, text], i) => {
    const rows = Array.from({ length: (notes[i + 1]?.[0] ?? count) - first }, (_, k) => first + k);
    return /** @type {Item} */ ({ kind: 'note', text, rows: rows.length ? rows : [first], ownRows: rows });
  });
}

/** @param {Listing} listing @param {string[]} texts */
function machineItems({ events = [], changes }, texts) {
  const before = byRow(changes);
  /** @type {Item[]} */
  const items = [];
  let next = 0;
  texts.forEach((text, row) => {
    const rows = [row];
    for (; events[next]?.[0] === row; next++) items.push({ kind: 'event', text: events[next][1], rows });
    items.push({ kind: 'instruction', text, rows });
    for (const [old, target] of before.get(row) ?? []) items.push({ kind: 'was', text: old, label: target, rows });
  });
  return items;
}

/** @param {Listing} listing */
export function arrange(listing) {
  const texts = listing.texts?.split('\n') ?? [];
  const bytes = listing.bytes?.split(' ') ?? [];
  let offset = 0;
  return {
    listing,
    count: texts.length,
    bytes,
    offsets: bytes.map((hex) => (offset += hex.length / 2) - hex.length / 2),
    arrows: listing.arrows?.split('\n') ?? [],
    targets: byRow(listing.targets),
    jumps: byRow(listing.jumps),
    loopEnds: new Set(listing.jumps?.filter(([, , closesLoop]) => closesLoop).map(([row]) => row)),
    callees: byRow(listing.callees),
    changedNs: new Map(listing.changes?.map(([row, , ns]) => [row, ns])),
    source: sourceItems(listing, texts.length),
    notes: listing.notes?.length === 1 ? [] : noteItems(listing, texts.length),
    machine: machineItems(listing, texts),
  };
}

/** @typedef {ReturnType<typeof arrange>} Arranged */

/**
 * @param {Arranged} arranged
 * @param {{self: Float64Array, calls: Float64Array}} [sites] Under a filter; else of the whole run.
 */
export function samplesByRow({ listing, count }, sites) {
  const [self, calls] = [new Float64Array(count), new Float64Array(count)];
  for (const [site, row, rowOfCalls, wholeSelf, wholeCalls] of listing.sites ?? []) {
    self[row] += sites ? sites.self[site] : wholeSelf;
    calls[rowOfCalls] += sites ? sites.calls[site] : wholeCalls;
  }
  return { self, calls };
}
