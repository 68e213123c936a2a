'use strict';
const assert = require('node:assert/strict');
const { press, settled, stateOf, sumOf } = require('./browser.js');

const PAGES = ['deopt', 'orchard', 'wall', 'threads', 'pypy', 'code', 'hostile'];

const tabsOf = (page) => page.locator('.tabs a').allTextContents();

/** The rows in sight: {weights, name, isSelected}. */
const rowsOf = (page, label) =>
  page.locator(`[aria-label="${label}"] .rows .row`).evaluateAll((rows) =>
    rows.map((row) => ({
      weights: [...row.querySelectorAll('.number')].map((cell) => Number(cell.querySelector('.faint')?.textContent.replaceAll(',', '') ?? 0)),
      name: row.querySelector('.name').textContent,
      isSelected: row.ariaSelected === 'true',
    })));

module.exports = {
  async 'every tab of every profile shows something'({ open }) {
    for (const name of PAGES) {
      const page = await open(name);
      for (const tab of await tabsOf(page)) {
        assert.equal(await page.textContent('.tabs [aria-current]'), tab);
        const shown = page.locator('main > .view:not([hidden])');
        assert.ok(await shown.evaluate((view) => view.innerText.length > 30 || view.querySelector('canvas') !== null), `${name}: ${tab}`);
        await press(page, ']');
      }
    }
  },

  async 'the overview and the table have the figures of report'({ open, read }) {
    const report = JSON.parse(read('deopt.json'));
    const page = await open('deopt');
    assert.equal(await sumOf(page), report.samples);
    const stat = async (label) => parseFloat((await page.locator('.stat', { hasText: label }).textContent()).replace('>', ''));
    assert.ok(Math.abs((await stat('named')) - (100 * report.named_samples) / report.samples) <= 0.1);
    assert.ok(Math.abs((await stat('whole stacks')) - (100 * report.whole_samples) / report.samples) <= 0.1);
    assert.match(await page.textContent('.finding'), /shifty/);
    await page.click('text=All functions');
    await settled(page);
    const rows = (await rowsOf(page, 'Functions')).filter(({ weights }) => weights[0]);
    assert.equal(rows[0].weights[0], report.rows[0].self_samples);
    for (const { name, weights: [self, total] } of rows)
      assert.ok(report.rows.some((row) => row.name === name && row.self_samples === self && row.total_samples === total), name);
  },

  async 'two ranges add up to the whole, and so do the two states'({ open, read }) {
    for (const [name, ...parts] of [['deopt', 'to=300', 'from=300'], ['wall', 'state=running', 'state=waiting']]) {
      const sums = [];
      for (const state of parts) sums.push(await sumOf(await open(name, state)));
      assert.ok(Math.min(...sums) > 0, `${name}: ${sums}`);
      assert.equal(sums[0] + sums[1], JSON.parse(read(`${name}.json`)).samples);
    }
  },

  async 'the keys search, choose a function and show its callers; Back undoes a change of tab'({ open }) {
    const page = await open('deopt');
    await page.click('.tabs >> text=Functions');
    await press(page, '/');
    await page.keyboard.type('SHIF?Y');
    await press(page, 'ArrowDown');
    assert.deepEqual((await rowsOf(page, 'Functions')).map(({ name, isSelected }) => [name, isSelected]), [['shifty', true]]);
    assert.equal((await rowsOf(page, 'Callers'))[0].name, 'cycle');
    await press(page, '1');
    await page.goBack();
    await page.reload();
    await settled(page);
    assert.equal(stateOf(page).get('q'), 'SHIF?Y');
    assert.equal((await rowsOf(page, 'Callers'))[0].name, 'cycle');
  },

  async 'a column sorts both ways'({ open }) {
    const page = await open('deopt', 'view=functions');
    for (const sign of [-1, 1]) {
      await page.click('[aria-label="Functions"] button:text("Total")');
      await settled(page);
      const totals = (await rowsOf(page, 'Functions')).map(({ weights }) => weights[1]);
      assert.deepEqual(totals, [...totals].sort((a, b) => sign * (a - b)));
      assert.equal(totals[0] > 5, sign < 0);
    }
    await page.click('[aria-label="Functions"] button:text("Function")');
    await settled(page);
    const names = (await rowsOf(page, 'Functions')).map(({ name }) => name.toLowerCase());
    assert.deepEqual(names, [...names].sort());
  },

  async 'the tree finds a path in its order only, and folds by key'({ open }) {
    const selected = async (page) => (await rowsOf(page, 'Call tree')).find(({ isSelected }) => isSelected)?.name;
    assert.deepEqual(await rowsOf(await open('deopt', 'view=tree&q=shifty+>+cycle'), 'Call tree'), []);
    const page = await open('deopt', 'view=tree&q=cycle+>+shifty');
    assert.equal(await selected(page), 'shifty');
    await press(page, 'ArrowLeft', 'ArrowLeft');
    assert.equal(await selected(page), 'cycle');
    await press(page, 'ArrowDown');
    assert.notEqual(await selected(page), 'shifty');
    await press(page, 'i');
    assert.equal((await rowsOf(page, 'Call tree'))[0].name, 'shifty');
  },

  async 'a file with only code has no tabs for samples, and its names stay text'({ open }) {
    const page = await open('hostile', 'view=functions');
    assert.ok(!(await tabsOf(page)).includes('Call tree'));
    const names = (await rowsOf(page, 'Functions')).map(({ name }) => name);
    assert.deepEqual(names.sort(), ['</script><img src=x onerror=alert(1)>', '\\x1b[31mred\\xff\\xfe', 'quote"\'`${x}&amp;']);
    assert.equal(await page.title(), '<b>&.map – jitbeacon');
  },

  async 'nonsense in the URL is ignored'({ open, read }) {
    const page = await open('deopt', 'view=tree&fn=1e9&from=x&to=-4&threads=99999&metric=calls&path=7.x.99999999&theme=constructor');
    assert.equal(await sumOf(page), JSON.parse(read('deopt.json')).samples);
  },

  async 'the theme and the help answer their keys, and a narrow window needs no scrolling sideways'({ open }) {
    const page = await open('deopt');
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await press(page, 't', '?');
    assert.notEqual(await background(), light);
    assert.match(await page.textContent('dialog[open]'), /Light or dark/);
    await press(page, 'Escape');
    await page.setViewportSize({ width: 400, height: 700 });
    await settled(page);
    assert.ok(await page.evaluate(() => [document.documentElement, document.querySelector('main > .view')].every((e) => e.scrollWidth <= e.clientWidth)));
  },
};
