'use strict';
const assert = require('node:assert/strict');
const { numberIn, press, settled, stateOf, sumOf } = require('./browser.js');

const FLAMES = '[data-view="flame"] canvas';
const TIMELINE = '[data-view="timeline"] canvas';
const flameRow = (row) => 18 + 20 * row;

const weightIn = async (page, selector) => numberIn((await page.textContent(selector)).split('·')[1]);
const chosenName = (page) => page.textContent('.flame-chosen .name');
const tipOf = (page) => page.locator('.graph-tip:not([hidden])').innerText();

/** Every text on a canvas, in the order of drawing: {text, x, y}. */
const textsOn = (page, selector) =>
  page.$eval(selector, (canvas) => {
    const context = canvas.getContext('2d');
    const texts = [];
    context.fillText = (text, x, y) => texts.push({ text, x, y });
    canvas.closest('.graph').dispatchEvent(new Event('scroll'));
    delete context.fillText;
    return texts;
  });

/** The figure at the end of a lane's or a thread's label. */
async function figureBeside(page, label) {
  const texts = await textsOn(page, TIMELINE);
  return numberIn(texts[texts.findIndex(({ text }) => text === label) - 1].text);
}

async function pointAt(page, selector, x, y) {
  const box = await page.locator(selector).boundingBox();
  await page.mouse.move(box.x + x, box.y + y);
}

async function clickAt(page, selector, x, y, options = {}) {
  await page.click(selector, { position: { x, y }, ...options });
  await settled(page);
}

module.exports = {
  async 'the flame graph has the figures of report, also searched and inverted'({ open, read }) {
    const { rows, samples } = JSON.parse(read('deopt.json'));
    const page = await open('deopt', 'view=flame&q=shift?');
    assert.equal(await weightIn(page, '.flame-matched'), rows.find(({ name }) => name === 'shifty').total_samples);
    await press(page, 'Home');
    assert.equal(await weightIn(page, '.flame-chosen'), samples);
    await press(page, 'n');
    assert.equal(await chosenName(page), 'shifty');

    await press(page, 'Escape', 'i', 'ArrowDown');
    assert.equal(await weightIn(page, '.flame-chosen'), rows[0].self_samples);
    await pointAt(page, FLAMES, 10, flameRow(1));
    const tip = await tipOf(page);
    const { tiers } = rows.find(({ name, self_samples: self }) => tip.startsWith(name) && self === rows[0].self_samples);
    for (const { tier, self_samples: self } of tiers.filter((share) => share.self_samples))
      assert.match(tip, new RegExp(`${tier}\\s+\\S+%\\s+${self.toLocaleString('en')} sample`));
    await press(page, 'ArrowRight');
    assert.equal(await weightIn(page, '.flame-chosen'), rows[1].self_samples);
  },

  async "a frame has its tier's colour in both themes, and is weighed by any metric"({ open, read }) {
    const [most] = JSON.parse(read('orchard.most_called.json')).rows;
    const page = await open('orchard', 'view=flame&metric=calls&invert=1');
    await press(page, 'ArrowDown');
    assert.deepEqual([await chosenName(page), await weightIn(page, '.flame-chosen')], [most.name, most.self_calls]);
    for (let turn = 0; turn < 2; turn++) {
      await pointAt(page, FLAMES, 13 + turn, flameRow(1));
      const swatch = await page.$eval('.graph-tip:not([hidden]) tr:last-child .swatch', (each) => each.computedStyleMap().get('background-color').toString());
      const pixel = await page.$eval(FLAMES, (canvas, y) => [...canvas.getContext('2d').getImageData(300, y, 1, 1).data], flameRow(1));
      assert.equal(`rgb(${pixel.slice(0, 3).join(', ')})`, swatch);
      await press(page, 't');
    }
  },

  async 'a zoom is in the URL, and a double click opens the function'({ open }) {
    let page = await open('deopt', 'view=flame');
    await clickAt(page, FLAMES, 20, flameRow(3));
    const name = await chosenName(page);
    page = await open('deopt', String(stateOf(page)));
    const crumbs = page.locator('.flame-crumbs a');
    assert.deepEqual([await crumbs.count(), await crumbs.last().textContent()], [4, name]);
    await press(page, 'Backspace');
    assert.equal(await crumbs.count(), 3);
    await crumbs.first().click();
    await settled(page);
    await clickAt(page, FLAMES, 20, flameRow(3), { clickCount: 2 });
    assert.equal(stateOf(page).get('view'), 'function');
    assert.ok((await page.locator('main > .view:not([hidden])').innerText()).includes(name));
  },

  async 'the flame graph scrolls to the end of a stack that is thousands deep'({ open }) {
    const page = await open('deep', 'view=flame&zoom=nonsense&at=99999999d7');
    await press(page, 'End');
    assert.ok(numberIn(await page.textContent('.flame-chosen .faint')) > 5000);
    const names = (await textsOn(page, FLAMES)).map(({ text }) => text);
    assert.ok(names.includes('descend') && !names.includes('all'), String(names));
  },

  async 'a range that is dragged in the strip keeps the samples that report keeps'({ open, read }) {
    const [whole, early] = ['deopt.json', 'deopt.early.json'].map((file) => JSON.parse(read(file)));
    const page = await open('deopt', 'view=flame&at=top');
    await pointAt(page, '.strip canvas', 8 + (1264 * 400e6) / whole.duration_ns, 30);
    await page.mouse.down();
    await pointAt(page, '.strip canvas', 0, 30);
    await page.mouse.up();
    await settled(page);
    assert.ok(Math.abs(stateOf(page).get('to') - 400) < whole.duration_ns / 500e6, page.url());
    assert.equal(await weightIn(page, '.flame-chosen'), await sumOf(page));
    assert.ok((await sumOf(page)) < whole.samples);
    await clickAt(page, '.strip canvas', 1270, 30);
    assert.equal(await sumOf(page), whole.samples);

    await open('deopt', 'view=timeline&span=0-400000000');
    await press(page, 'r');
    assert.equal(await sumOf(page), early.samples);
    await press(page, '0', 'z', '+', 'ArrowRight');
    assert.match(await page.textContent('.timeline-status'), /showing 140\.0ms – 340\.0ms/);
  },

  async 'the timeline has the compiles, collections and threads of the commands'({ open, read }) {
    const page = await open('deopt', 'view=timeline');
    const compiles = JSON.parse(read('deopt.moments.json')).filter(({ event }) => event === 'compiled');
    assert.equal(await figureBeside(page, 'Compiles'), compiles.length);

    const { rows, traced } = JSON.parse(read('orchard.by_thread.json'));
    await open('orchard', 'view=timeline&stacks=none');
    assert.equal(await figureBeside(page, 'GC runs'), traced.gc_runs);
    const [north, south] = ['north', 'south'].map((name) => rows.find((row) => row.name === name).self_samples);
    assert.equal(await figureBeside(page, 'north'), north);
    const texts = await textsOn(page, TIMELINE);
    const yOf = (name) => texts.find(({ text }) => text === name).y;
    await clickAt(page, TIMELINE, 60, yOf('north'));
    await clickAt(page, TIMELINE, 60, yOf('south'), { modifiers: ['Control'] });
    assert.equal(await sumOf(page), north + south);
    await press(page, 'Space');
    assert.equal(await sumOf(page), north);
  },

  async 'the timeline shows a change to a knob'({ open }) {
    const page = await open('steered', 'view=timeline');
    assert.ok((await figureBeside(page, 'JIT changes')) >= 1);
    const { y } = (await textsOn(page, TIMELINE)).find(({ text }) => text === 'JIT changes');
    const { width } = await page.locator(TIMELINE).boundingBox();
    let tip = '';
    for (let x = 200; x < width && !tip.includes('hot_calls'); x += 6) {
      await pointAt(page, TIMELINE, x, y);
      tip = (await page.locator('.graph-tip:not([hidden])').allInnerTexts()).join();
    }
    assert.match(tip, /hot_calls = 7\n.*by environment/);
  },

  async "a thread's traced calls are spans"({ open, read }) {
    const page = await open('orchard', 'view=timeline&stacks=none');
    await press(page, 'ArrowDown', 'Enter', 'c');
    const names = JSON.parse(read('orchard.most_called.json')).rows.map(({ name }) => name);
    const span = (await textsOn(page, TIMELINE)).find(({ text, x }) => x > 230 && names.includes(text));
    await pointAt(page, TIMELINE, span.x + 2, span.y);
    assert.match(await tipOf(page), new RegExp(`^${span.text}\\n[^]*From [\\d.]+m?s: (at least )?[\\d.]+[mµn]?s`));
  },
};
