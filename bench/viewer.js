'use strict';
// Times a page of `jitbeacon view` in Chromium, and prints {what: milliseconds}.
// usage: node bench/viewer.js PAGE.html
const { launch, load } = require('../tests/web/browser.js');

/** What is clicked in turn. A view is first opened by its tab. */
const CLICKS = {
  'open the flame graph': '.tabs a[href*="view=flame"]',
  'invert the flame graph': '.flame-bar > button',
  'turn the flame graph back': '.flame-bar > button',
  'open the timeline': '.tabs a[href*="view=timeline"]',
  'open the code': '.tabs a[href*="view=code"]',
  'open the functions': '.tabs a[href*="view=functions"]',
  'choose a function': '[aria-label="Functions"] .rows .row',
  'sort the functions': '[aria-label="Functions"] .head > :nth-child(2) button',
  'sort the functions by name': '[aria-label="Functions"] .head > :nth-child(4) button',
  "open a function's page": '.status a',
  'open the call tree': '.tabs a[href*="view=tree"]',
  'invert the call tree': '[data-view="tree"] .toolbar button',
  'return to the overview': '.tabs a[href*="view=overview"]',
};

/** Runs in the page, until the frame after it has drawn. @param {string} action A selector, or a new fragment. */
async function timeOf(action) {
  const started = performance.now();
  if (action.startsWith('#')) location.hash = action;
  else /** @type {HTMLElement} */ (document.querySelector(action)).click();
  do await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  while (document.body.ariaBusy !== 'false');
  return performance.now() - started;
}

/** Runs in the page from its start, and marks the end of the frame that first shows a view. */
function markFirstDrawing() {
  const observer = new MutationObserver(() => {
    if (document.body.ariaBusy !== 'false') return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => performance.mark('drawn')));
  });
  observer.observe(document, { subtree: true, attributeFilter: ['aria-busy'] });
}

/** @param {string} path */
async function main(path) {
  const browser = await launch();
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  await page.addInitScript(markFirstDrawing);
  await load(page, path);
  await page.waitForTimeout(500); // Nobody clicks sooner.
  /** @type {Record<string, number>} */
  const times = { 'first drawing': await page.evaluate(() => performance.getEntriesByName('drawn')[0].startTime) };
  for (const [what, selector] of Object.entries(CLICKS)) times[what] = await page.evaluate(timeOf, selector);
  times['select a range'] = await page.evaluate(timeOf, '#view=flame&from=1000');
  await browser.close();
  console.log(JSON.stringify(times));
}

main(process.argv[2]);
