// The tables that every view needs. They refer to each other by index, and -1 is none. Functions,
// threads and processes have the indexes that they have in C. Times are nanoseconds since the start.
import { hasSection, loadSection } from './section.js';

/** @import { Section } from './section.js' */

/** @typedef {'samples' | 'time' | 'calls' | 'bytes' | 'allocations'} Metric */

/**
 * @typedef {object} Facts
 * @property {string} title The file's name.
 * @property {string} command Empty unless it was recorded, as is the sampler.
 * @property {string} sampler
 * @property {string} format
 * @property {number} periodNs
 * @property {number} durationNs
 * @property {number} lostSamples
 * @property {number} inferredSamples
 * @property {number} deoptimizations
 * @property {number} aborts
 * @property {Metric[]} metrics Those that it has, the default first. There may be none.
 * @property {{text: string, isWarning: boolean}[]} notes
 * @property {{tier: string, loads: number, compiles: number, size: number}[]} code
 * @property {{calls: boolean, allocations: boolean, gc: boolean}} panels
 * @property {number} realFuncCount The functions from here on are labels, such as "[cut]".
 * @property {number} cutFunc
 */

/** The node, and the stack, above all others. It stands for no frame. */
export const TOP = 0;

/** @param {Section} section */
function readFunctions(section) {
  const count = section.count('functions.name');
  return {
    count,
    name: section.texts('functions.name'),
    /** The first in the alphabet has the highest, and none has 0. */
    nameRank: section.ids('functions.nameRank'),
    file: section.texts('functions.file'),
    library: section.texts('functions.library'),
    line: section.ids('functions.line'),
    isNamed: section.ids('functions.isNamed'),
    isGenerated: section.ids('functions.isGenerated'),
    compiles: section.ids('functions.compiles', count),
    codeSize: section.numbers('functions.codeSize', count),
    deoptimizations: section.numbers('functions.deoptimizations', count),
  };
}

/** @param {Int32Array} parent */
function subtreeEnds(parent) {
  const end = new Int32Array(parent.length);
  for (let node = parent.length - 1; node > TOP; node--) {
    end[node] ||= node + 1;
    end[parent[node]] ||= end[node];
  }
  end[TOP] = parent.length;
  return end;
}

/** Finer times would be noise that makes the page larger. @param {Float64Array} times */
function toNanoseconds(times) {
  for (let i = 0; i < times.length; i++) times[i] *= 1000;
  return times;
}

export class Profile {
  /** @type {Map<string, Promise<Section>>} */
  #sections = new Map();

  /** @param {Section} section */
  constructor(section) {
    this.facts = /** @type {Facts} */ (section.facts);
    this.functions = readFunctions(section);
    /** The names that `stacks.tier` refers to. */
    this.tiers = section.texts('tiers.name');
    this.processes = { name: section.texts('processes.name'), pid: section.numbers('processes.pid') };
    this.threads = {
      count: section.count('threads.name'),
      name: section.texts('threads.name'),
      tid: section.numbers('threads.tid'),
      process: section.ids('threads.process'),
      /** Thread t has the samples from firstSample[t] up to firstSample[t + 1]. */
      firstSample: section.ids('threads.firstSample'),
    };
    const parent = section.ids('nodes.parent');
    /**
     * The call tree: a node for each path of functions. All that is below node n comes right after
     * it, up to end[n], so its children are: for (c = n + 1; c < end[n]; c = end[c]).
     */
    this.nodes = { count: parent.length, parent, func: section.ids('nodes.func'), end: subtreeEnds(parent) };
    /** The same paths, told apart by the tier of each frame. In the order of their nodes. */
    this.stacks = {
      count: section.count('stacks.node'),
      parent: section.ids('stacks.parent'),
      node: section.ids('stacks.node'),
      tier: section.ids('stacks.tier'),
      isInlined: section.ids('stacks.isInlined'),
    };
    /** By thread, and then by time. */
    this.samples = {
      count: section.count('samples.stack'),
      time: toNanoseconds(section.numbers('samples.timeUs')),
      stack: section.ids('samples.stack'),
      isWaiting: section.ids('samples.isWaiting'),
    };
    this.hasWaiting = this.samples.isWaiting.includes(1);
    /** Traced calls, in the order that they have in C. What is outside any call has the stack TOP. */
    this.paths = {
      count: section.count('paths.stack'),
      thread: section.ids('paths.thread'),
      stack: section.ids('paths.stack'),
      time: section.numbers('paths.time'),
      calls: section.numbers('paths.calls'),
      bytes: section.numbers('paths.bytes'),
      allocations: section.numbers('paths.allocations'),
    };
  }

  /** Whether the command wrote this section. @param {string} name */
  has(name) {
    return hasSection(name);
  }

  /** @param {string} name */
  section(name) {
    const section = this.#sections.get(name) ?? loadSection(name);
    this.#sections.set(name, section);
    return section;
  }

  /** "parser.js:12", or else the library. @param {number} func */
  placeOf(func) {
    const { file, line, library } = this.functions;
    const name = file[func].slice(file[func].lastIndexOf('/') + 1);
    return !name ? library[func] : line[func] ? `${name}:${line[func]}` : name;
  }

  /** The first of a thread's samples at or after a time. @param {number} thread @param {number} time */
  sampleAt(thread, time) {
    let low = this.threads.firstSample[thread];
    for (let high = this.threads.firstSample[thread + 1]; low < high; ) {
      const middle = (low + high) >>> 1;
      if (this.samples.time[middle] < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
