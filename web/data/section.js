// Reads what src/report/view/section.c packs.

/** @param {string} name */
const holderOf = (name) => document.getElementById(`section-${name}`);

/** @param {string} name */
export const hasSection = (name) => holderOf(name) !== null;

/** @param {string} text */
function fromBase64(text) {
  const { fromBase64: native } = /** @type {{fromBase64?: (text: string) => Uint8Array<ArrayBuffer>}} */ (Uint8Array);
  if (native) return native(text);
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

/** @param {string} name */
export async function loadSection(name) {
  const packed = new Response(fromBase64(holderOf(name)?.textContent ?? ''));
  const stream = packed.body?.pipeThrough(new DecompressionStream('deflate'));
  return new Section(new Uint8Array(await new Response(stream).arrayBuffer()));
}

/** @param {Uint8Array} bytes @param {Int32Array} values */
function decodeIds(bytes, values) {
  let i = 0;
  let value = 0;
  for (let at = 0; at < bytes.length; i++) {
    let byte = bytes[at++];
    const sign = -(byte & 1);
    let size = (byte & 0x7f) >> 1;
    for (let shift = 6; byte > 0x7f; shift += 7) {
      byte = bytes[at++];
      size |= (byte & 0x7f) << shift;
    }
    values[i] = value = (value + (size ^ sign)) | 0;
  }
  if (value) values.fill(value, i);
}

/** @param {Uint8Array} bytes @param {Float64Array} values */
function decodeNumbers(bytes, values) {
  let i = 0;
  let value = 0;
  for (let at = 0; at < bytes.length; i++) {
    let byte = bytes[at++];
    const isNegative = byte & 1;
    let size = (byte & 0x7f) >> 1;
    for (let scale = 64; byte > 0x7f; scale *= 128) {
      byte = bytes[at++];
      size += (byte & 0x7f) * scale;
    }
    values[i] = value += isNegative ? -size - 1 : size;
  }
  if (value) values.fill(value, i);
}

/** Each call decodes its column anew, so keep the result. One that is absent is empty. */
export class Section {
  /** @type {Map<string, {count: number, bytes: Uint8Array}>} */
  #columns = new Map();
  /** @type {string[] | undefined} */
  #texts;

  /** @param {Uint8Array} data */
  constructor(data) {
    let at = data.indexOf(0x0a) + 1;
    const header = JSON.parse(new TextDecoder().decode(data.subarray(0, at)));
    /** @type {unknown} */
    this.facts = header.facts;
    for (const [name, count, size] of header.columns) {
      this.#columns.set(name, { count, bytes: data.subarray(at, at + size) });
      at += size;
    }
  }

  /** @param {string} name */
  count(name) {
    return this.#columns.get(name)?.count ?? 0;
  }

  /** @param {string} name */
  bytes(name) {
    return this.#columns.get(name)?.bytes ?? new Uint8Array();
  }

  /** @param {string} name @param {number} [length] If it is longer, the rest is 0. */
  ids(name, length = this.count(name)) {
    const values = new Int32Array(length);
    decodeIds(this.bytes(name), values.subarray(0, this.count(name)));
    return values;
  }

  /** @param {string} name @param {number} [length] */
  numbers(name, length = this.count(name)) {
    const values = new Float64Array(length);
    decodeNumbers(this.bytes(name), values.subarray(0, this.count(name)));
    return values;
  }

  /** @param {string} name */
  texts(name) {
    this.#texts ??= new TextDecoder('utf-8', { ignoreBOM: true }).decode(this.bytes('texts')).split('\0');
    const ids = this.ids(name);
    /** @type {string[]} */
    const texts = new Array(ids.length);
    for (let i = 0; i < ids.length; i++) texts[i] = this.#texts[ids[i]];
    return texts;
  }
}
