/** JSON whose 64-bit integers stay exact, as `bigint`s. `JSON.stringify` throws at those, so use `exactJson`. */
import { exactJson, parseExactJson } from '../../base/exact-json.ts';

export { exactJson, parseExactJson };

function checkNumbers(value: unknown): void {
  if (typeof value === 'number' && Math.abs(value) >= 2 ** 63)
    throw new RangeError('a number does not fit into 64 bits');
  if (typeof value === 'object' && value !== null) Object.values(value).forEach(checkNumbers);
}

/** Reads JSON that the user typed. Throws a `RangeError` for a number that would not arrive as it was typed. */
export function parseTypedJson(text: string): unknown {
  const value = parseExactJson(text);
  checkNumbers(value);
  return value;
}
