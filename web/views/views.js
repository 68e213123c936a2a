import { callTree } from './call_tree.js';
import { functionTable } from './function_table.js';
import { overview } from './overview.js';

/** @import { View } from '../app.js' */

/** In the order of their tabs. A function's page has the id "function". @type {View[]} */
export const views = [
  overview,
  functionTable,
  callTree,
];

/** What stays above every view while it is available, as high as its content. @type {View[]} */
export const strips = [];
