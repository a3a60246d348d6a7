import { isObject } from '../../base/input.ts';

/** Adds up the figures of several vhosts or nodes, field by field and sample by sample. */
export function sumFigures<Figures>(a: Figures, b: Figures): Figures {
  return add(a, b) as Figures;
}

function add(a: unknown, b: unknown): unknown {
  if (typeof a === 'number' && typeof b === 'number') return Math.round((a + b) * 10) / 10;
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length < b.length ? add(b, a) : a.map((sample, index) => add(sample, b[index]));
  }
  if (!isObject(a) || !isObject(b)) return a ?? b;
  const sums = Object.keys({ ...a, ...b }).map((name) => [
    name,
    name === 'timestamp' ? a[name] : add(a[name], b[name]),
  ]);
  return Object.fromEntries(sums);
}
