const UTF16_BY_MARK: Readonly<Record<string, string>> = { '255,254': 'utf-16le', '254,255': 'utf-16be' };

/**
 * A file's text, without its byte order mark. It is UTF-8 unless the mark says UTF-16, which PowerShell's `>` writes.
 * With `fatal` it throws at bytes that are not valid, which otherwise become U+FFFD.
 */
export const decodeFile = (bytes: Uint8Array, fatal: boolean): string =>
  new TextDecoder(UTF16_BY_MARK[bytes.subarray(0, 2).join()] ?? 'utf-8', { fatal }).decode(bytes);
