// Bodies of machine code, and what the JIT did. See src/report/view/bodies.c and sites.c.
// A body's id is the one that `annotate` takes. The first bodies are the loads, and the rest native.

/** @import { Profile } from '../data/profile.js' */
/** @import { Section } from '../data/section.js' */
/** @import { Filter, Weights } from '../data/weights.js' */

/** @typedef {{isAbort: boolean, reason: string, count: number, duration: number, times: number[]}} Reason */

/** @param {Section} section @param {number} functionCount */
function readCode(section, functionCount) {
  const count = section.count('loads.time');
  const ofLoads = (/** @type {string} */ name) => section.numbers(`loads.${name}`, count);
  const ofFunctions = (/** @type {string} */ name) => section.numbers(`functions.${name}`, functionCount);
  return {
    .../** @type {{samples: number, hasSource: boolean}} */ (section.facts),
    bodies: {
      func: section.ids('bodies.func'),
      tier: section.texts('bodies.tier'),
      size: section.numbers('bodies.size'),
      self: section.numbers('bodies.self'),
      total: section.numbers('bodies.total'),
      listedIn: section.ids('bodies.listedIn'),
    },
    /** A time of 0 is unknown. */
    loads: {
      count,
      label: section.texts('loads.label'),
      guard: section.texts('loads.guard'),
      fate: section.texts('loads.fate'),
      parent: section.ids('loads.parent'),
      process: section.ids('loads.process'),
      isCompile: section.ids('loads.isCompile'),
      time: ofLoads('time'),
      end: ofLoads('end'),
      lastSample: ofLoads('lastSample'),
      guards: ofLoads('guards'),
      guardFailures: ofLoads('guardFailures'),
      executions: ofLoads('executions'),
      compileNs: ofLoads('compileNs'),
    },
    functions: {
      loads: ofFunctions('loads'),
      samples: ofFunctions('samples'),
      loops: ofFunctions('loops'),
      bridges: ofFunctions('bridges'),
      aborts: ofFunctions('aborts'),
      guards: ofFunctions('guards'),
      guardFailures: ofFunctions('guardFailures'),
      executions: ofFunctions('executions'),
      compileNs: ofFunctions('compileNs'),
    },
    tiers: { name: section.texts('tiers.name'), samples: section.numbers('tiers.samples'), compileNs: section.numbers('tiers.compileNs') },
    /** Deoptimizations and aborts, in order of time. */
    setbacks: {
      func: section.ids('setbacks.func'),
      isAbort: section.ids('setbacks.isAbort'),
      time: section.numbers('setbacks.time'),
      count: section.numbers('setbacks.count'),
      duration: section.numbers('setbacks.duration'),
      reason: section.texts('setbacks.reason'),
    },
    inlinings: { func: section.ids('inlinings.func'), body: section.ids('inlinings.body') },
  };
}

/** @typedef {ReturnType<typeof readCode>} Code */

/** @type {Promise<Code> | undefined} */
let code;

/** @param {Profile} profile */
export const loadCode = (profile) => (code ??= profile.section('code').then((section) => readCode(section, profile.functions.count)));

/** @param {Int32Array} values @param {number} value */
export function indexesOf(values, value) {
  const found = [];
  for (let i = values.indexOf(value); i >= 0; i = values.indexOf(value, i + 1)) found.push(i);
  return found;
}

/**
 * A function's bodies, each followed by its bridges, and then the bodies that it is inlined in.
 * @param {Code} code @param {number} func
 */
export function bodiesOf({ bodies, loads, inlinings }, func) {
  /** @type {Map<number, number[]>} */
  const children = new Map();
  const roots = [];
  for (let id = 0; id < bodies.func.length; id++) {
    const siblings = id < loads.count && loads.parent[id] >= 0 ? children.get(loads.parent[id]) : undefined;
    if (!siblings && bodies.func[id] !== func) continue;
    if (siblings) siblings.push(id);
    else roots.push(id);
    children.set(id, []);
  }
  /** @type {Map<number, number>} In order, with each one's depth, or -1 for where it is inlined. */
  const depths = new Map();
  for (const pending = roots.reverse().map((id) => [id, 0]); pending.length; ) {
    const [id, depth] = pending.pop() ?? [];
    depths.set(id, depth);
    for (const child of children.get(id)?.reverse() ?? []) pending.push([child, depth + 1]);
  }
  for (const i of indexesOf(inlinings.func, func)) if (!depths.has(inlinings.body[i])) depths.set(inlinings.body[i], -1);
  return depths;
}

/** Setbacks by their reason, the commonest first. @param {Code} code @param {Iterable<number>} events */
export function reasonsOf({ setbacks }, events) {
  /** @type {Map<string, Reason>} */
  const sums = new Map();
  for (const i of events) {
    const [isAbort, reason, time] = [setbacks.isAbort[i] === 1, setbacks.reason[i], setbacks.time[i]];
    const sum = sums.get(isAbort + reason) ?? { isAbort, reason, count: 0, duration: 0, times: [] };
    sums.set(isAbort + reason, sum);
    sum.count += setbacks.count[i];
    sum.duration += setbacks.duration[i];
    if (time) sum.times.push(time);
  }
  return [...sums.values()].sort((a, b) => b.count - a.count);
}

/** @param {Filter} filter */
export const narrowsSamples = ({ from, to, threads, state }) => from > 0 || to < Infinity || threads !== null || state !== 'any';

/** @param {Section} section */
function readSites(section) {
  const parent = section.ids('nodes.parent');
  const [firstChild, nextSibling] = [new Int32Array(parent.length), new Int32Array(parent.length)];
  for (let node = 1; node < parent.length; node++) {
    nextSibling[node] = firstChild[parent[node]];
    firstChild[parent[node]] = node;
  }
  return { parent, firstChild, nextSibling, site: section.ids('nodes.site'), body: section.ids('sites.body'), ofSample: section.ids('samples.node') };
}

/** @type {Promise<ReturnType<typeof readSites>> | undefined} */
let sites;

/**
 * The samples that a filter keeps, by body and by site, which is a sampled instruction.
 * A recursion counts once.
 * @param {Weights} weights @param {number} bodyCount
 */
export async function countSites({ profile, filter, keepsThread }, bodyCount) {
  const { parent, firstChild, nextSibling, site, body, ofSample } = await (sites ??= profile.section('sites').then(readSites));
  const self = new Float64Array(parent.length);
  const unwanted = { any: -1, running: 1, waiting: 0 }[filter.state];
  keepsThread.forEach((isKept, thread) => {
    const end = isKept ? profile.sampleAt(thread, filter.to) : 0;
    for (let i = profile.sampleAt(thread, filter.from); i < end; i++) if (profile.samples.isWaiting[i] !== unwanted) self[ofSample[i]]++;
  });
  const total = self.slice();
  for (let node = total.length - 1; node > 0; node--) total[parent[node]] += total[node];

  const bodies = { self: new Float64Array(bodyCount), total: new Float64Array(bodyCount) };
  const [siteSelf, siteCalls] = [new Float64Array(body.length), new Float64Array(body.length)];
  const [openBodies, openSites] = [new Int32Array(bodyCount), new Int32Array(body.length)];
  const visit = (/** @type {number} */ node, /** @type {1 | -1} */ step) => {
    const at = site[node];
    if (!at) return;
    if (step > 0) {
      siteSelf[at] += self[node];
      bodies.self[body[at]] += self[node];
      if (!openSites[at]) siteCalls[at] += total[node] - self[node];
      if (!openBodies[body[at]]) bodies.total[body[at]] += total[node];
    }
    openSites[at] += step;
    openBodies[body[at]] += step;
  };
  for (let node = firstChild[0]; node; ) {
    visit(node, 1);
    let next = firstChild[node];
    for (; !next && node; node = parent[node]) {
      visit(node, -1);
      next = nextSibling[node];
    }
    node = next;
  }
  return { bodies, sites: { self: siteSelf, calls: siteCalls } };
}
