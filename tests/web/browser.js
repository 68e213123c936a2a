'use strict';
// Opens pages that `jitbeacon view` wrote, in the Chromium on PATH.
const { execFileSync } = require('node:child_process');
const { pathToFileURL } = require('node:url');
const { chromium } = require('playwright-core');

/** @import { Page } from 'playwright-core' */

// The address bar's popups are pages too, which each new window would load beside ours, at a greater cost.
// This list replaces Playwright's, so it repeats those that keep a browser quiet and steady.
const UNWANTED_FEATURES = [
  'WebUIOmniboxPopup', 'WebUIOmniboxAimPopup',
  'AimEnabled', 'AvoidUnnecessaryBeforeUnloadCheckSync', 'DestroyProfileOnBrowserClose', 'DialMediaRouteProvider',
  'GlobalMediaControls', 'HttpsUpgrades', 'LensOverlay', 'MediaRouter', 'NetworkTimeServiceQuerying',
  'OptimizationHints', 'PaintHolding', 'Translate',
];

function launch() {
  return chromium.launch({
    executablePath: execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
    args: ['--disable-gpu', '--disable-quic', `--disable-features=${UNWANTED_FEATURES}`],
  });
}

/** Waits until the page has drawn its state. @param {Page} page */
async function settled(page) {
  await page.evaluate(async () => {
    const deadline = performance.now() + 30_000;
    do await new Promise(requestAnimationFrame);
    while (document.body.ariaBusy !== 'false' && performance.now() < deadline);
    if (document.body.ariaBusy !== 'false') throw new Error('the page stays busy');
  });
}

/** Adds to `faults` every error of the page, and every request that leaves it. @param {Page} page @param {unknown[]} faults */
function watch(page, faults) {
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('console', (message) => message.type() === 'error' && faults.push(message.text()));
  page.on('request', (request) => {
    const isOwn = request.url().startsWith(request.isNavigationRequest() ? 'file:' : 'data:');
    if (!isOwn) faults.push(`a request for ${request.url()}`);
  });
}

/** @param {Page} page @param {string} path @param {string} state The URL's fragment: "view=tree&invert=1". */
async function load(page, path, state = '') {
  await page.goto('about:blank');
  await page.goto(`${pathToFileURL(path)}#${state}`);
  await settled(page);
}

/** @param {string} text */
const numberIn = (text) => Number(text.match(/[\d,]+/)?.[0].replaceAll(',', '') ?? 0);
/** @param {import('playwright-core').Page} page */
const stateOf = (page) => new URLSearchParams(new URL(page.url()).hash.slice(1));
/** @param {import('playwright-core').Page} page */
const sumOf = async (page) => numberIn((await page.textContent('.filters .sum')) ?? '');

/**
 * @param {import('playwright-core').Page} page
 * @param {string[]} keys
 */
async function press(page, ...keys) {
  for (const key of keys) {
    await page.keyboard.press(key);
    await settled(page);
  }
}

module.exports = { launch, load, numberIn, press, settled, stateOf, sumOf, watch };
