export interface Token {
  readonly kind: 'key' | 'string' | 'literal' | 'punctuation';
  readonly text: string;
}

const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:]+/g;
/** Deeper levels are not indented further, or a body of brackets would grow with its square. */
const MAX_INDENT_LEVELS = 24;
const HEX_ROW_BYTES = 16;

/**
 * Lays out a JSON text, or gives undefined if it is none. It moves the text's own tokens, since parsing
 * and printing would round a 64-bit id, reorder numeric keys and hide a duplicate.
 */
export function formatJson(text: string): Token[] | undefined {
  try {
    JSON.parse(text);
  } catch {
    return undefined;
  }
  let depth = 0;
  const newLine = (): string => `\n${'  '.repeat(Math.min(depth, MAX_INDENT_LEVELS))}`;
  const punctuation = (spaced: string): Token => ({ kind: 'punctuation', text: spaced });

  return (text.match(JSON_TOKEN) ?? []).map((token, index, tokens): Token => {
    switch (token) {
      case '{':
      case '[':
        depth++;
        return punctuation(token + newLine());
      case '}':
      case ']':
        depth--;
        return punctuation(newLine() + token);
      case ',':
        return punctuation(token + newLine());
      case ':':
        return punctuation(': ');
      default:
        if (!token.startsWith('"')) return { kind: 'literal', text: token };
        return { kind: tokens[index + 1] === ':' ? 'key' : 'string', text: token };
    }
  });
}

/** Offset, bytes and printable characters, as `hexdump -C` has them. */
export function hexDump(bytes: Uint8Array): string {
  const hex = (value: number, digits: number): string => value.toString(16).padStart(digits, '0');
  const rows: string[] = [];
  for (let offset = 0; offset < bytes.length; offset += HEX_ROW_BYTES) {
    const row = [...bytes.subarray(offset, offset + HEX_ROW_BYTES)];
    const codes = row.map((byte) => hex(byte, 2)).join(' ');
    const characters = row.map((byte) => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : '.')).join('');
    rows.push(`${hex(offset, 4)}  ${codes.padEnd(HEX_ROW_BYTES * 3)} ${characters}`);
  }
  return rows.join('\n');
}
