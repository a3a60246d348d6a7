/** Input from a request or a file that cannot be used. Its message names the cause. */
export class InvalidInput extends Error {}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Whether the objects and arrays of a JSON value lie at most `depth` deep, the outermost included. */
export const nestsWithin = (value: unknown, depth: number): boolean =>
  typeof value !== 'object' ||
  value === null ||
  (depth > 0 && Object.values(value).every((inner) => nestsWithin(inner, depth - 1)));
