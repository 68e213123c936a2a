// The arrows of jumps. The command lays them out with box-drawing characters, whose lines do not
// meet in a browser, so they are drawn again here.

const SVG = 'http://www.w3.org/2000/svg';
const [LANE, HEIGHT] = [7, 24];
const STROKES = { up: '│└├┴┼┃┗┣┸╂', down: '│┌├┬┼┃┌┏┣┰╂', left: '─┬┴┼┰┸╂►', right: '─┌└├┬┴┼┏┗┣┰┸╂' };
const IN_A_LOOP = '┃┏┗┣┰┸╂';

/** @param {string} glyphs */
export const marginWidth = (glyphs = '') => glyphs.length * LANE;

/** @param {string} glyph @param {number} x @param {'above' | 'below'} [beside] */
function pathOf(glyph, x, beside) {
  const [middle, half] = [x + LANE / 2, HEIGHT / 2 + 0.5];
  if (beside) return STROKES[beside === 'above' ? 'up' : 'down'].includes(glyph) ? `M${middle} 0V${HEIGHT}` : '';
  const ends = { up: 'V0', down: `V${HEIGHT}`, left: `H${x}`, right: `H${x + LANE}` };
  const lines = Object.entries(STROKES).map(([side, glyphs]) => (glyphs.includes(glyph) ? `M${middle} ${half}${ends[/** @type {'up'} */ (side)]}` : ''));
  const head = { '►': `M${x + 2} ${half - 3}l4 3l-4 3z`, '↑': `M${middle} 17V7m-3 3l3-3l3 3`, '↓': `M${middle} 7V17m-3-3l3 3l3-3` }[glyph];
  return lines.join('') + (head ?? '');
}

/** @param {string} glyphs @param {'above' | 'below'} [beside] For a line of text beside the row. */
export function margin(glyphs, beside) {
  const svg = document.createElementNS(SVG, 'svg');
  svg.setAttribute('class', 'margin');
  svg.setAttribute('width', String(marginWidth(glyphs)));
  svg.setAttribute('height', String(HEIGHT));
  for (const isLoop of [false, true]) {
    const path = svg.appendChild(document.createElementNS(SVG, 'path'));
    path.setAttribute('d', [...glyphs].map((glyph, i) => (IN_A_LOOP.includes(glyph) === isLoop ? pathOf(glyph, i * LANE, beside) : '')).join(''));
  }
  return svg;
}
