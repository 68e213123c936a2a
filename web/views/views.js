import { flame } from '../flame/flame.js';
import { timeline } from '../timeline/timeline.js';
import { timelineStrip } from '../timeline/timeline_strip.js';
import { callTree } from './call_tree.js';
import { functionTable } from './function_table.js';
import { allocationsPanel } from '../details/allocations_panel.js';
import { callsPanel } from '../details/calls_panel.js';
import { codePanel } from '../details/code_panel.js';
import { functionPage } from '../details/function_page.js';
import { gcPanel } from '../details/gc_panel.js';
import { threadsPanel } from '../details/threads_panel.js';
import { overview } from './overview.js';

/** @import { View } from '../app.js' */

/** In the order of their tabs. A function's page has the id "function". @type {View[]} */
export const views = [
  overview,
  flame,
  timeline,
  functionTable,
  callTree,
  codePanel,
  callsPanel,
  allocationsPanel,
  gcPanel,
  threadsPanel,
  functionPage,
];

/** What stays above every view while it is available, as high as its content. @type {View[]} */
export const strips = [timelineStrip];
