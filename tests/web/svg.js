'use strict';
// Uses the flame graphs of tests/e2e/test_svg.py, and prints what it saw in each.
// usage: node tests/web/svg.js FILE.svg...
const { pathToFileURL } = require('node:url');
const { launch, watch } = require('./browser.js');

const SHOWN = '#boxes > g:not(.hidden)';

async function use(page, file) {
  const faults = [];
  watch(page, faults);
  page.on('dialog', (dialog) => faults.push(dialog.message()) && dialog.dismiss());
  await page.goto(pathToFileURL(file).href);
  await page.locator(SHOWN).filter({ hasText: 'alert' }).locator('rect').click();
  const zoomed = await page.locator(`${SHOWN} > text`).allTextContents();
  const { width } = await page.locator(`${SHOWN} > rect`).last().boundingBox();
  const search = async (text) => {
    await page.keyboard.press('/');
    await page.keyboard.type(text);
    const status = await page.locator('#status').textContent();
    await page.keyboard.press('Escape');
    return status;
  };
  const found = await search('PLAIN');
  const nested = await search('plain|serv');
  await page.keyboard.press('Escape');
  const shown = await page.locator(SHOWN).count();
  return { zoomed, fills: width > 0.95 * page.viewportSize().width, found, nested, shown, faults };
}

async function main(files) {
  const browser = await launch();
  try {
    const seen = [];
    for (const file of files) seen.push(await use(await browser.newPage(), file));
    console.log(JSON.stringify(seen));
  } finally {
    await browser.close();
  }
}

main(process.argv.slice(2));
