// Shows the range of time that filters every view, and lets the pointer choose it.
import { h } from '../ui/dom.js';
import { duration } from '../ui/format.js';

/** @import { App } from '../app.js' */
/** @import { Surface } from '../canvas/surface.js' */
/** @import { Axis, Span } from './axis.js' */

const GRIP = 5;
const SHORTEST_DRAG = 3;

/** @param {App} app @returns {Span | null} */
export function chosenRange({ filter: { from, to }, profile }) {
  return from || to < Infinity ? { from, to: Math.max(from, Math.min(to, profile.facts.durationNs)) } : null;
}

/** A range that reaches the end keeps the very last sample too. @param {App} app @param {Span} range */
export function chooseRange(app, { from, to }) {
  const reachesEnd = to >= app.profile.facts.durationNs;
  app.setRange(reachesEnd && !from ? null : [from, reachesEnd ? to + 1 : to]);
}

export class RangePicker {
  #window = h('div', 'range-window');
  element = h('div', 'range', this.#window);
  isDragging = false;
  #app;
  #surface;
  #axisOf;

  /**
   * @param {App} app @param {Surface} surface @param {() => Axis} axisOf
   * @param {(event: PointerEvent) => void} onClick For a press that became no drag.
   */
  constructor(app, surface, axisOf, onClick) {
    this.#app = app;
    this.#surface = surface;
    this.#axisOf = axisOf;
    surface.canvas.addEventListener('pointerdown', (event) => event.button === 0 && this.#drag(event, onClick));
  }

  /** If `x` is at one end of the range: the other end. @param {number} x */
  endOpposite(x) {
    const range = chosenRange(this.#app);
    const isAt = (/** @type {number} */ time) => Math.abs(this.#axisOf().xOf(time) - x) <= GRIP;
    return range && isAt(range.to) ? range.from : range && isAt(range.from) ? range.to : undefined;
  }

  /** @param {PointerEvent} press @param {(event: PointerEvent) => void} onClick */
  #drag(press, onClick) {
    const { canvas } = this.#surface;
    const start = this.#surface.pointOf(press).x;
    const anchor = this.endOpposite(start) ?? this.#axisOf().roundTimeAt(start);
    const isOnAxis = start >= this.#axisOf().left - 2 * GRIP;
    const listening = new AbortController();
    const { signal } = listening;
    let range = { from: anchor, to: anchor };
    canvas.setPointerCapture(press.pointerId);
    canvas.addEventListener('pointermove', (event) => {
      const { x } = this.#surface.pointOf(event);
      const time = this.#axisOf().roundTimeAt(x);
      this.isDragging ||= isOnAxis && Math.abs(x - start) >= SHORTEST_DRAG;
      range = { from: Math.min(anchor, time), to: Math.max(anchor, time) };
      if (this.isDragging) this.show(range);
    }, { signal });
    for (const type of /** @type {const} */ (['pointerup', 'pointercancel'])) {
      canvas.addEventListener(type, (event) => {
        listening.abort();
        if (type === 'pointerup' && !this.isDragging) onClick(event);
        else if (type === 'pointerup' && range.from < range.to) chooseRange(this.#app, range);
        this.isDragging = false;
        this.show();
      }, { signal });
    }
  }

  show(range = chosenRange(this.#app)) {
    const axis = this.#axisOf();
    this.element.hidden = !range;
    if (!range) return;
    const [left, right] = [range.from, range.to].map((time) => Math.max(-2, Math.min(axis.width + 2, axis.xOf(time) - axis.left)));
    Object.assign(this.element.style, { left: `${axis.left}px`, width: `${axis.width}px`, height: `${this.#surface.height}px` });
    Object.assign(this.#window.style, { left: `${left}px`, width: `${right - left}px` });
    this.#window.dataset.length = right - left > 60 ? `↔ ${duration(range.to - range.from)}` : '';
  }
}
