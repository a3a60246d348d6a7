const NAMED: Readonly<Record<string, string>> = { '\t': '\\t', '\n': '\\n', '\r': '\\r' };

/** Names come from clients. Escaped, they can neither break a row nor drive the terminal. */
export const printable = (text: string): string =>
  text.replace(/\p{Cc}/gu, (char) => NAMED[char] ?? `\\x${char.charCodeAt(0).toString(16).padStart(2, '0')}`);

/** JSON leaves DEL and the C1 controls as they are, and a terminal obeys some of those. */
export const printableJson = (json: string): string =>
  json.replace(/[\x7f-\x9f]/g, (char) => `\\u00${char.charCodeAt(0).toString(16)}`);
