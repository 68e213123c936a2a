const DIGIT_BITS = 11;
const DIGITS = 1 << DIGIT_BITS;

/** The places of `keys` in ascending order: several times faster than a comparator. @param {Uint32Array} keys */
function radixOrder(keys) {
  let order = new Uint32Array(keys.length);
  let spare = new Uint32Array(keys.length);
  let bits = 0;
  for (let i = 0; i < keys.length; i++) {
    order[i] = i;
    bits |= keys[i];
  }
  for (let shift = 0; shift < 32 && bits >>> shift; shift += DIGIT_BITS) {
    const next = new Uint32Array(DIGITS + 1);
    for (let i = 0; i < keys.length; i++) next[((keys[i] >>> shift) & (DIGITS - 1)) + 1]++;
    for (let digit = 1; digit < DIGITS; digit++) next[digit] += next[digit - 1];
    for (let i = 0; i < keys.length; i++) spare[next[(keys[order[i]] >>> shift) & (DIGITS - 1)]++] = order[i];
    [order, spare] = [spare, order];
  }
  return order;
}

/**
 * As keys that ascend, or null unless all are small whole numbers.
 * @param {ArrayLike<number>} rows @param {(row: number) => number | string} sortKey @param {boolean} descend
 */
function smallKeys(rows, sortKey, descend) {
  const small = new Uint32Array(rows.length);
  let most = 0;
  for (let i = 0; i < rows.length; i++) {
    const key = sortKey(rows[i]);
    if (typeof key !== 'number' || key >>> 0 !== key) return null;
    small[i] = key;
    most = Math.max(most, key);
  }
  if (descend) for (let i = 0; i < small.length; i++) small[i] = most - small[i];
  return small;
}

/** @param {(number | string)[]} keys @param {boolean} isReversed */
function comparedOrder(keys, isReversed) {
  const sign = (typeof keys[0] === 'number') === isReversed ? 1 : -1;
  return keys.map((_, i) => i).sort((a, b) => (keys[a] < keys[b] ? -sign : keys[a] > keys[b] ? sign : 0));
}

/**
 * Numbers downwards and texts upwards, unless reversed. Equal rows keep their order.
 * @param {ArrayLike<number>} rows @param {(row: number) => number | string} sortKey
 */
export function sorted(rows, sortKey, isReversed = false) {
  const small = smallKeys(rows, sortKey, !isReversed);
  const order = small ? radixOrder(small) : comparedOrder(Array.from(rows, (row) => sortKey(row)), isReversed);
  /** @type {number[]} */
  const result = new Array(rows.length);
  for (let i = 0; i < rows.length; i++) result[i] = rows[order[i]];
  return result;
}
