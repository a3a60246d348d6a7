/**
 * JSON that keeps 64-bit integers exact: those beyond 2^53 are `bigint`s. Node 20 gives a reviver no source text and has
 * no `JSON.rawJSON`, so such an integer passes through the native parser and writer as a marked string.
 */

/** Random, so that no user's string is taken for an integer. The console runs this too, and a page without TLS has no `randomUUID`. */
const newMark = (): string => `${crypto.getRandomValues(new Uint32Array(4)).join('_')}_`;

/** A number where that is exact, and otherwise the `bigint`. */
export const exactInteger = (value: bigint): number | bigint =>
  Number.isSafeInteger(Number(value)) ? Number(value) : value;

const MAY_HOLD_LONG_INTEGER = /(?:^|[[:,\s])-?\d{16}/;
const ESCAPE_QUOTE_OR_LONG_INTEGER = /\\.|"|(?<![\d.eE+-])-?\d{16,19}(?![\d.eE])/g;

/** As `JSON.parse`. An integer that does not fit in 64 bits becomes a double. */
export function parseExactJson<Value = unknown>(text: string): Value {
  const parsed = JSON.parse(text);
  if (!MAY_HOLD_LONG_INTEGER.test(text)) return parsed;
  const mark = newMark();
  let isInString = false;
  const marked = text.replace(ESCAPE_QUOTE_OR_LONG_INTEGER, (token) => {
    if (token === '"') isInString = !isInString;
    if (isInString || token === '"' || Number.isSafeInteger(Number(token))) return token;
    return BigInt.asIntN(64, BigInt(token)) === BigInt(token) ? `"${mark}${token}"` : token;
  });
  if (marked.length === text.length) return parsed;
  return JSON.parse(marked, (_, value) =>
    typeof value === 'string' && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}

/** As `JSON.stringify`. */
export function exactJson(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, undefined, indent);
  } catch {
    // It throws at a `bigint`. A replacer would make every answer slower, so it is only the second attempt.
    const mark = newMark();
    const marked = JSON.stringify(value, (_, inner) => (typeof inner === 'bigint' ? `${mark}${inner}` : inner), indent);
    return marked.replace(new RegExp(`"${mark}(-?\\d+)"`, 'g'), '$1');
  }
}
