/** Input from a request or a file that cannot be used. Its message names the cause. */
export class InvalidInput extends Error {}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
