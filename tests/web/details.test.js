'use strict';
// A function's page, and the panels of code, calls, allocations, GC and threads.
const assert = require('node:assert/strict');
const { press, settled } = require('./browser.js');

const TALL = { width: 1000, height: 3600 }; // So that tables draw all their rows.

const numberIn = (text = '') => Number(text.replaceAll(',', '')); // A column of zeros is absent.
const json = (read, name) => JSON.parse(read(`${name}.json`));
const idOf = (read, profile, name) => json(read, `${profile}.functions`).find((row) => row.function === name).function_id;
const optimizedGrow = (read) => json(read, 'orchard.grow').find(({ name, tier }) => name === 'grow' && tier === 'optimized');
const tableOf = (page, label) => page.locator(`main > .view:not([hidden]) [role=grid][aria-label="${label}"]`);
const statOf = (page, label) => page.locator('main > .view:not([hidden]) .stat', { has: page.getByText(label, { exact: true }) }).locator('strong').textContent();

/** The rows in sight, by their columns' titles. `name` is the first link's text, and `text` the last cell's. */
const rowsOf = (page, label) =>
  tableOf(page, label).evaluate((table) => {
    const titles = [...table.querySelectorAll('[role=columnheader]')].map((cell) => cell.textContent);
    return [...table.querySelectorAll('.rows .row')].map((row) => ({
      ...Object.fromEntries(titles.map((title, i) => [title, row.children[i].textContent])),
      name: row.querySelector('a')?.textContent,
      text: row.lastChild.textContent,
      isSelected: row.ariaSelected === 'true',
      isLinked: row.querySelector('.linked') !== null,
    }));
  });

const selectedIn = async (page, label) => (await rowsOf(page, label)).find(({ isSelected }) => isSelected);

async function openTall(open, name, state) {
  const page = await open(name, state);
  await page.setViewportSize(TALL);
  await settled(page);
  await settled(page);
  return page;
}

module.exports = {
  async "a listing has annotate's instructions and samples, in a range of time too"({ open, read }) {
    const { id } = optimizedGrow(read);
    const half = Math.floor(json(read, 'orchard').duration_ns / 2e6);
    for (const [file, range] of [['orchard.grow', ''], ['orchard.early', `&to=${half}`]]) {
      const body = json(read, file).find((other) => other.id === id);
      const page = await openTall(open, 'orchard', `view=function&fn=${idOf(read, 'orchard', 'grow')}&body=${id}${range}`);
      const rows = (await rowsOf(page, 'Machine code')).filter(({ Offset }) => Offset);
      assert.deepEqual(
        rows.map((row) => [parseInt(row.Offset, 16), numberIn(row.Self), numberIn(row.Calls)]),
        body.instructions.map((row) => [row.offset, row.self_samples, row.call_samples]));
      assert.ok(rows.every(({ text }, i) => text.startsWith(body.instructions[i].text)));
      assert.equal(numberIn((await selectedIn(page, 'Bodies')).Total), body.total_samples);
      assert.equal((await rowsOf(page, 'Source')).reduce((sum, row) => sum + numberIn(row.Self), 0), body.self_samples);
      assert.ok(range || body.total_samples > 0);
    }
  },

  async 'the panes are linked by the pointer and by keys, and the URL keeps the place'({ open, read }) {
    const { id, places, instructions } = optimizedGrow(read);
    let page = await openTall(open, 'orchard', `view=function&fn=${idOf(read, 'orchard', 'grow')}&body=${id}`);
    const { line } = places.find(({ source }) => source?.startsWith('if depth'));
    await tableOf(page, 'Source').getByText('if depth').hover();
    assert.deepEqual(
      (await rowsOf(page, 'Machine code')).filter((row) => row.isLinked && row.Offset).map((row) => parseInt(row.Offset, 16)),
      instructions.filter(({ place }) => places[place]?.line === line).map(({ offset }) => offset));
    assert.ok((await rowsOf(page, 'IR')).some(({ isLinked }) => isLinked));

    const jump = instructions.findIndex(({ text }) => text.startsWith('je '));
    page = await open('orchard', `view=function&fn=${idOf(read, 'orchard', 'grow')}&body=${id}&at=${id}.${jump}`);
    const offset = async () => parseInt((await selectedIn(page, 'Machine code')).Offset, 16);
    await press(page, 'Enter');
    assert.equal(await offset(), instructions.find(({ address }) => address === instructions[jump].target).offset);
    await press(page, 'Backspace', 'ArrowDown', 'b');
    const next = instructions[jump + 1];
    assert.equal((await selectedIn(page, 'Machine code')).Bytes, next.bytes);
    assert.equal(numberIn((await selectedIn(page, 'Source')).Line), places[next.place].line);
    await page.waitForURL(new RegExp(`at=${id}\\.${jump + 1}\\b`));
    await press(page, '.');
    assert.notEqual(await page.textContent('.listing h2'), `Body ${id}`);
  },

  async 'a function has its bodies, findings, neighbours, bridges and reasons'({ open, read }) {
    const shifty = json(read, 'deopt.functions').find((row) => row.function === 'shifty');
    let page = await open('deopt', `view=function&fn=${shifty.function_id}`);
    assert.equal(numberIn(await statOf(page, 'compiles')), shifty.compiles);
    assert.equal(Number(await tableOf(page, 'Bodies').getAttribute('aria-rowcount')), shifty.loads);
    assert.match(await page.textContent('.function-finding'), /shifty keeps being/);
    assert.ok((await rowsOf(page, 'Callers')).length);

    const bridged = json(read, 'pypy.functions').find(({ bridges }) => bridges);
    page = await open('pypy', `view=function&fn=${bridged.function_id}`);
    assert.equal(numberIn(await statOf(page, 'bridges')), bridged.bridges);
    assert.match(await tableOf(page, 'Bodies').textContent(), /bridge from/);

    page = await open('marked', `view=function&fn=${idOf(read, 'marked', 'drain')}`);
    assert.deepEqual((await rowsOf(page, 'Deoptimizations and aborts')).map((row) => [row.Count, row.Reason]), [['1', 'another first argument']]);
  },

  async 'a listing that was left out names the command that shows it'({ open, read }) {
    const cold = json(read, 'deopt.functions').findLast(({ samples, loads, tier, function: name }) => !samples && loads === 1 && tier === 'stub' && /Wasm/.test(name));
    const page = await open('deopt', `view=function&fn=${cold.function_id}`);
    const { Body } = await selectedIn(page, 'Bodies');
    assert.equal(await page.textContent('.listing code'), `jitbeacon annotate deopt.jbp ${Body}`);
  },

  async 'source text stays text, and only the lines of listings are in the page'({ open, read }) {
    const state = `view=function&fn=${idOf(read, 'marked', 'drain')}`;
    const inflated = (page) => page.evaluate(`(async () => {
      const { loadSection } = await import('section.js');
      const names = [...document.querySelectorAll('[id^=section-listings]')].map(({ id }) => id.replace('section-', ''));
      return JSON.stringify(await Promise.all(names.map(loadSection)));
    })()`);
    let page = await open('marked', state);
    assert.ok((await rowsOf(page, 'Source')).some(({ text }) => text.endsWith('# </script><img src=x onerror=alert(1)>\\x1b[31m')));
    assert.equal(await page.locator('img').count(), 0);
    assert.match(await inflated(page), /onerror/);
    assert.doesNotMatch(await inflated(page), /A secret/);
    page = await open('sourceless', state);
    assert.match(await page.textContent('.listing'), /made without source text/);
    assert.doesNotMatch(await inflated(page), /onerror/);
  },

  async 'a bare jitdump lists its code, and leads to listings'({ open, read }) {
    const functions = json(read, 'code.functions');
    let page = await open('code', 'view=code');
    assert.equal(Number(await tableOf(page, 'Code').getAttribute('aria-rowcount')), functions.length);
    assert.equal(numberIn(await statOf(page, 'compiles')), functions.reduce((sum, { compiles }) => sum + compiles, 0));
    await press(page, 'ArrowDown', 'Enter');
    assert.equal(await page.textContent('.function-title h2'), functions[0].function);
    assert.ok((await rowsOf(page, 'Machine code')).length);
    page = await open('hostile', 'view=code&list=loads&q=script');
    await press(page, 'ArrowDown', 'Enter');
    assert.equal(await page.textContent('.function-title h2'), '</script><img src=x onerror=alert(1)>');
    assert.deepEqual((await page.locator('.tabs a').allTextContents()).filter((tab) => /Calls|Alloc|GC|Threads/.test(tab)), []);
  },

  async 'the panels have the figures of report'({ open, read }) {
    for (const name of ['orchard', 'threads']) {
      const page = await openTall(open, name, 'view=calls');
      const go = (tab) => page.locator('.tabs').getByText(tab, { exact: true }).click().then(() => settled(page));
      const sortedRows = (rows) => rows.map(String).sort();
      const calls = json(read, `${name}.calls`);
      assert.equal(numberIn(await statOf(page, 'calls')), calls.traced.calls);
      const known = new Set(calls.rows.map((row) => String([row.calls, row.osr_count, row.deoptimization_count])));
      assert.equal(Number(await tableOf(page, 'Calls').getAttribute('aria-rowcount')), calls.rows.length);
      for (const row of await rowsOf(page, 'Calls')) assert.ok(known.has(String([row.Calls, row.OSR, row.Deopts].map((text) => numberIn(text)))), row.name);

      await go('Allocations');
      assert.deepEqual(
        sortedRows((await rowsOf(page, 'Allocations')).map((row) => [numberIn(row.Objects), numberIn(row['Optimized away'])])),
        sortedRows(json(read, `${name}.allocations`).rows.map((row) => [row.allocations, row.avoided_allocations])));

      await go('GC');
      const gc = json(read, `${name}.gc`);
      assert.ok(Math.abs(parseFloat((await statOf(page, 'of the time')).replace('<', '')) - 100 * gc.traced.gc_share) <= 0.1);
      assert.deepEqual(sortedRows((await rowsOf(page, 'Kinds of run')).map((row) => [row.Kind, numberIn(row.Runs)])), sortedRows(gc.kinds.map((row) => [row.kind, row.runs])));
      assert.equal(Number(await tableOf(page, 'Pauses').getAttribute('aria-rowcount')), gc.rows.length);

      await go('Threads');
      assert.deepEqual((await rowsOf(page, 'Threads')).map((row) => numberIn(row.Calls)), json(read, `${name}.threads`).rows.map((row) => row.calls ?? 0));
    }
  },

  async 'a thread has the path that started it, and narrows the other panels'({ open, read }) {
    const page = await open('orchard', 'view=threads&q=north');
    assert.deepEqual(await page.locator('.origin a').allTextContents(), ['<top>', 'farm_twice']);
    await press(page, 'Enter');
    await page.locator('.tabs').getByText('Calls', { exact: true }).click();
    await settled(page);
    assert.equal(numberIn(await statOf(page, 'calls')), json(read, 'orchard.north').traced.calls);
  },
};
