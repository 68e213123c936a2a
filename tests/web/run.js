'use strict';
// Runs the tests of every *.test.js here in one browser, and prints {name: failure or null}.
// usage: node tests/web/run.js DIRECTORY_OF_PAGES [PART_OF_A_NAME]
//
// Such a file exports an object of async functions. Each is given `open(name, state)`, which loads
// NAME.html and gives Playwright's page, and `read(file)` for other files in the directory.
// tests/e2e/test_view.py makes them. An error in the console, or a request, fails the test.
const fs = require('node:fs');
const path = require('node:path');
const { launch, load, watch } = require('./browser.js');

const VIEWPORT = { width: 1280, height: 800 };

async function main(directory, wanted = '') {
  const browser = await launch();
  const page = await browser.newPage();
  const faults = [];
  watch(page, faults);
  const tools = {
    open: (name, state) => load(page, path.join(directory, `${name}.html`), state).then(() => page),
    read: (name) => fs.readFileSync(path.join(directory, name), 'utf8'),
  };
  const results = {};
  for (const file of fs.readdirSync(__dirname).filter((name) => name.endsWith('.test.js'))) {
    for (const [behaviour, test] of Object.entries(require(`./${file}`))) {
      const name = `${file}: ${behaviour}`;
      if (!name.includes(wanted)) continue;
      await page.setViewportSize(VIEWPORT);
      await test(tools).catch((error) => faults.push(error.stack));
      results[name] = faults.splice(0).join('\n') || null;
    }
  }
  await browser.close();
  console.log(JSON.stringify(results, null, 1));
}

main(...process.argv.slice(2));
