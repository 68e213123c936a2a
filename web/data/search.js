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
    if (glob[at] === '*') [star, resume] = [at++, i];
    else if (glob[at] === '?' || glob[at] === text[i]) [at, i] = [at + 1, i + 1];
    else if (star >= 0) [at, i] = [star + 1, ++resume];
    else return false;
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
