'use strict';
// Opens each FILE in speedscope, and has it save what it understood as FILE.saved.
// usage: node tests/web/speedscope.js FILE...
const { pathToFileURL } = require('node:url');
const { launch } = require('./browser.js');

async function main(...files) {
  const browser = await launch();
  const page = await browser.newPage();
  await page.route(/^https?:/, (route) => route.abort());
  for (const file of files) {
    await page.goto(pathToFileURL(require.resolve('speedscope/dist/release/index.html')).href);
    await page.setInputFiles('input[type=file]', file);
    const download = page.waitForEvent('download');
    await page.getByText('Export').click();
    await (await download).saveAs(`${file}.saved`);
  }
  await browser.close();
}

main(...process.argv.slice(2));
