'use strict';
// usage: [SIZE=1280x800] node tests/web/screenshot.js PAGE.html[#STATE] OUT.png [PAGE OUT]...
const { launch, load, watch } = require('./browser.js');

async function main(words) {
  const [width, height] = (process.env.SIZE ?? '1280x800').split('x').map(Number);
  const browser = await launch();
  const page = await browser.newPage({ viewport: { width, height } });
  const faults = [];
  watch(page, faults);
  try {
    for (let i = 0; i < words.length; i += 2) {
      await load(page, ...words[i].split('#'));
      await page.screenshot({ path: words[i + 1] });
    }
  } finally {
    for (const fault of faults) console.error(fault);
    process.exitCode = faults.length ? 1 : 0;
    await browser.close();
  }
}

main(process.argv.slice(2));
