// A canvas that is drawn on in CSS pixels, with every edge on a pixel of the screen.
import { h } from '../ui/dom.js';

const NARROWEST_LETTER = 3;

/** As in a.b.C.f(int) or a::C::f, but not in a place such as main.lua:12. */
const SCOPED_NAME = /^(?:(?:[\w$]+|\(anonymous namespace\))(?:::|\.))+(?:~?[\w$]+|<\w+>)(?=$|[(<])/;

export class Surface {
  /** @param {string} label What it shows, for those who cannot see it. */
  constructor(label) {
    const canvas = h('canvas', { role: 'img', 'aria-label': label });
    this.canvas = canvas;
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    this.width = 0;
    this.height = 0;
    this.scale = 1;
    /** @type {Map<string, string>} */
    this.colours = new Map();
    /** @type {Map<string, CanvasPattern>} */
    this.hatchings = new Map();
  }

  /** Clears it, and takes up a size, the screen's density and the theme. @param {number} width @param {number} height */
  begin(width, height) {
    const { canvas, context } = this;
    this.scale = devicePixelRatio;
    this.width = width;
    this.height = height;
    canvas.width = Math.round(this.width * this.scale);
    canvas.height = Math.round(this.height * this.scale);
    canvas.style.width = `${canvas.width / this.scale}px`;
    canvas.style.height = `${canvas.height / this.scale}px`;
    context.scale(this.scale, this.scale);
    context.textBaseline = 'middle';
    this.colours.clear();
    this.hatchings.clear();
    this.setFont(12);
  }

  /** @param {number} size @param {string} style */
  setFont(size, style = '') {
    this.context.font = `${style} ${size}px ${this.colour('font-family')}`;
  }

  /** The value of one of the page's properties, such as `--text`. @param {string} property */
  colour(property) {
    let value = this.colours.get(property);
    if (value === undefined) {
      this.colours.set(property, (value = getComputedStyle(this.canvas).getPropertyValue(property).trim()));
    }
    return value;
  }

  /** Diagonal stripes. @param {string} property */
  hatching(property) {
    let pattern = this.hatchings.get(property);
    if (!pattern) {
      const size = Math.round(6 * this.scale);
      const tile = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(size, size).getContext('2d'));
      tile.fillStyle = this.colour(property);
      for (let y = 0; y < size; y++) {
        for (let x = 0; x < size / 3; x++) tile.fillRect((x + size - y) % size, y, 1, 1);
      }
      pattern = /** @type {CanvasPattern} */ (this.context.createPattern(tile.canvas, 'repeat'));
      pattern.setTransform(new DOMMatrix().scale(1 / this.scale));
      this.hatchings.set(property, pattern);
    }
    return pattern;
  }

  /** In pixels of the screen. @param {number} length */
  pixels(length) {
    return Math.round(length * this.scale);
  }

  /** A picture that is in pixels of the screen. @param {OffscreenCanvas} picture @param {number} x @param {number} y */
  place(picture, x, y) {
    this.context.drawImage(picture, this.snap(x), this.snap(y), picture.width / this.scale, picture.height / this.scale);
  }

  /** @param {number} position */
  snap(position) {
    return Math.round(position * this.scale) / this.scale;
  }

  /**
   * @param {string | CanvasPattern} paint A property, or a hatching.
   * @param {number} x @param {number} y @param {number} width @param {number} height
   */
  fill(paint, x, y, width, height, alpha = 1) {
    const { context } = this;
    const left = this.snap(x);
    const top = this.snap(y);
    context.globalAlpha = alpha;
    context.fillStyle = typeof paint === 'string' ? this.colour(paint) : paint;
    context.fillRect(left, top, this.snap(x + width) - left, this.snap(y + height) - top);
    context.globalAlpha = 1;
  }

  /**
   * A line just inside a rectangle.
   * @param {string} property @param {number} x @param {number} y @param {number} width @param {number} height
   */
  outline(property, x, y, width, height, thickness = 1) {
    this.fill(property, x, y, width, thickness);
    this.fill(property, x, y + height - thickness, width, thickness);
    this.fill(property, x, y, thickness, height);
    this.fill(property, x + width - thickness, y, thickness, height);
  }

  /**
   * As much of `text` as fits, from `x` and centred on `y`. Returns the width that it took.
   * @param {string} property @param {string} text @param {number} x @param {number} y
   */
  write(property, text, x, y, room = Infinity) {
    const { context } = this;
    let length = Math.min(text.length, Math.floor(room / NARROWEST_LETTER));
    while (length >= Math.min(2, text.length)) {
      const shown = length < text.length ? `${text.slice(0, length)}…` : text;
      const { width } = context.measureText(shown);
      if (width <= room) {
        context.fillStyle = this.colour(property);
        context.fillText(shown, this.snap(x), this.snap(y + 0.5));
        return width;
      }
      length = Math.min(length - 1, Math.floor((length * room) / width));
    }
    return 0;
  }

  /**
   * The same for a function's name, which first gives up its parameters and its outer namespaces.
   * @param {string} property @param {string} name @param {number} x @param {number} y @param {number} room
   */
  writeName(property, name, x, y, room) {
    const fits = (/** @type {string} */ text) => text.length * NARROWEST_LETTER <= room && this.context.measureText(text).width <= room;
    if (fits(name)) return this.write(property, name, x, y, room);
    const scopes = SCOPED_NAME.exec(name)?.[0].split(/(?<=::|\.)/) ?? [];
    if (scopes.length < 2) return this.write(property, name, x, y, room);
    const withClass = scopes.slice(-2).join('');
    return this.write(property, fits(withClass) ? withClass : scopes[scopes.length - 1], x, y, room);
  }

  /** @param {{clientX: number, clientY: number}} event */
  pointOf(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  }
}
