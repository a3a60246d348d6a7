/** Input from a request or a file that cannot be used. Its message names the cause. */
export class InvalidInput extends Error {}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Drops a byte order mark. */
function decodeText(bytes: Uint8Array): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new InvalidInput('not_json: the text is not UTF-8');
  }
}

/** Undefined if there is nothing but white space. */
export function parseJson(bytes: Uint8Array): unknown {
  const whole = decodeText(bytes);
  const text = whole.trim();
  try {
    return text === '' ? undefined : JSON.parse(text);
  } catch (error) {
    const { message } = error as SyntaxError;
    const before = whole.slice(0, whole.length - whole.trimStart().length + faultIndex(text, message));
    // V8 quotes the text around the fault, which may be a password.
    const cause = message.replace(/, (\.\.\.)?".*| in JSON at position.*| at position.*/s, '');
    throw new InvalidInput(`not_json: ${cause} near line ${lineAfter(before)}`);
  }
}

const QUOTED_BEFORE_FAULT = 10;

/** V8 gives a position for some faults. For an unexpected token it only quotes the text around it. */
function faultIndex(text: string, message: string): number {
  const [, token, isCut, quoted] = /^Unexpected token '(.)', (\.\.\.)?"(.*)"/s.exec(message) ?? [];
  if (token && quoted) return isCut ? text.indexOf(quoted) + QUOTED_BEFORE_FAULT : text.indexOf(token);
  return Number(/at position (\d+)/.exec(message)?.[1] ?? text.length);
}

function lineAfter(text: string): number {
  let line = 1;
  for (let at = text.indexOf('\n'); at !== -1; at = text.indexOf('\n', at + 1)) line++;
  return line;
}
