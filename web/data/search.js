/** @import { Profile } from './profile.js' */

/**
 * As the command's --name: a name matches if it contains the pattern, or fits its * and ?.
 * @param {string} pattern
 * @returns {(name: string) => boolean}
 */
export function nameMatcher(pattern) {
  const wanted = pattern.trim().toLowerCase();
  const isGlob = /[*?]/.test(wanted);
  return (name) => {
    const text = name.toLowerCase();
    return text.includes(wanted) || (isGlob && fits(wanted, text));
  };
}

/** @param {string} glob @param {string} text */
function fits(glob, text) {
  let at = 0;
  for (let i = 0, star = -1, resume = 0; i < text.length; ) {
    if (glob[at] === '*') {
      star = at++;
      resume = i;
    } else if (glob[at] === '?' || glob[at] === text[i]) {
      at++;
      i++;
    } else if (star >= 0) {
      at = star + 1;
      i = ++resume;
    } else {
      return false;
    }
  }
  return /^\**$/.test(glob.slice(at));
}

/** For each function, 1 if its name matches. @param {Profile} profile @param {string} pattern */
export function matchingFunctions(profile, pattern) {
  const matches = nameMatcher(pattern);
  const { name, count } = profile.functions;
  const found = new Uint8Array(count);
  for (let func = 0; func < count; func++) found[func] = matches(name[func]) ? 1 : 0;
  return found;
}

/**
 * "a > b" finds the paths that go through a and then, at any depth, through b.
 * @param {Profile} profile @param {string} query
 * @returns {{steps: Uint8Array[], isOnPath: Uint8Array}} What matches each step, and for each node
 *   whether its path has taken them all.
 */
export function searchPaths(profile, query) {
  const patterns = query.split(/\s+>(?:\s+|$)|;/).filter((pattern) => pattern.trim());
  const steps = patterns.map((pattern) => matchingFunctions(profile, pattern));
  const { count, parent, func } = profile.nodes;
  const taken = new Int32Array(count);
  const isOnPath = new Uint8Array(count);
  for (let node = 1; node < count; node++) {
    const before = taken[parent[node]];
    taken[node] = before < steps.length ? before + steps[before][func[node]] : before;
    isOnPath[node] = taken[node] === steps.length ? 1 : 0;
  }
  return { steps, isOnPath };
}
