import { h } from '../ui/dom.js';

/** @import { View } from '../app.js' */

/** @type {[string, string][]} */
const COMMON_KEYS = [
  ['1 … 9', 'Go to a tab'],
  ['[ ]', 'Previous or next tab'],
  ['/', 'Search'],
  ['Esc', 'Clear the search'],
  ['m', 'Next metric'],
  ['x', 'Clear the range and the other filters'],
  ['t', 'Light or dark'],
  ['Alt+← Alt+→', 'Back and forward'],
  ['?', 'This help'],
];

/** @param {string} title @param {[string, string][]} keys */
const keyList = (title, keys) =>
  h('section', {}, h('h2', {}, title), h('dl', {}, keys.flatMap(([names, meaning]) => [
    h('dt', {}, names.split(' ').map((name) => (name === '…' ? name : h('kbd', {}, name)))),
    h('dd', {}, meaning),
  ])));

/** @param {View[]} shown */
export function showHelp(shown) {
  const dialog = h('dialog', { class: 'help', 'aria-label': 'Keys' },
    shown.map(({ title, keys }) => keys && keyList(title, keys)), keyList('Everywhere', COMMON_KEYS));
  dialog.addEventListener('click', () => dialog.close());
  dialog.addEventListener('keydown', ({ key }) => key === '?' && dialog.close());
  dialog.addEventListener('close', () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}
