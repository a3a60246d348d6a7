import { visit } from 'jsonc-parser';
import { parseExactJson } from './exact-json.ts';
import { InvalidInput } from './input.ts';
import { decodeFile } from './text.ts';

function decodeText(bytes: Uint8Array): string {
  try {
    return decodeFile(bytes, true);
  } catch {
    throw new InvalidInput('not_json: the text is not UTF-8');
  }
}

/** Undefined if there is nothing but white space. */
export function parseJson(bytes: Uint8Array): unknown {
  const text = decodeText(bytes);
  const trimmed = text.trim();
  try {
    return trimmed === '' ? undefined : parseExactJson(trimmed);
  } catch (error) {
    // V8 quotes the text around the fault, which may be a password.
    const cause = (error as Error).message.replace(/, (\.\.\.)?".*| in JSON at position.*| at position.*/s, '');
    throw new InvalidInput(`not_json: ${cause} near line ${lineOfFault(text)}`);
  }
}

/** V8 names no position for an unexpected token, so a second parser looks for it. */
function lineOfFault(text: string): number {
  let faultLine = 0;
  try {
    const onError = (_code: number, _offset: number, _length: number, line: number): never => {
      faultLine = line;
      throw new SyntaxError();
    };
    visit(text, { onError }, { disallowComments: true });
  } catch {
    // The first fault ends the search, and so does a text that nests too deeply for the stack.
  }
  return faultLine + 1;
}
