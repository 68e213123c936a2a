/**
 * Numbers downwards and texts upwards, unless reversed. Equal rows keep their order.
 * @param {ArrayLike<number>} rows @param {(row: number) => number | string} sortKey
 */
export function sorted(rows, sortKey, isReversed = false) {
  const { length } = rows;
  const keys = Array.from(rows, sortKey);
  const sign = (typeof keys[0] === 'number') === isReversed ? 1 : -1;
  if (!keys.every((key) => Number.isInteger(key) && Number.isSafeInteger((Math.abs(Number(key)) + 1) * length))) {
    const order = keys.map((_, i) => i).sort((a, b) => (keys[a] < keys[b] ? -sign : keys[a] > keys[b] ? sign : 0));
    return order.map((i) => rows[i]);
  }
  // A key and its place fit one number, and those sort several times faster with no comparator.
  const packed = new Float64Array(length);
  for (let i = 0; i < length; i++) packed[i] = sign * Number(keys[i]) * length + i;
  packed.sort();
  return keys.map((_, i) => rows[packed[i] - Math.floor(packed[i] / length) * length]);
}
