/** Names and values as the console prints them: two that differ never look the same. */
import { exactJson } from './json.ts';

/** Spaces that a page would swallow, and characters that have no shape or pass for a space. */
const UNSEEN = /^ +| +$| {2,}|(?! )[\p{Cc}\p{Cf}\p{Z}]/gu;
// biome-ignore lint/suspicious/noControlCharactersInRegex: they give away bytes that happen to be valid UTF-8.
export const CONTROL_CHARACTER = /[\0-\x08\x0e-\x1a]/;
/** How the API, like RabbitMQ's, writes bytes that are not text. */
const BASE64_FIELD = /^Not UTF-8, base64 is: ((?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)$/;
const JSON_LOOKALIKE = /^(?:-?\d[\d.e+-]*|true|false|null|)$/;

export function visible(name: string): string {
  return name.replace(UNSEEN, (unseen) =>
    unseen.startsWith(' ') ? '␣'.repeat(unseen.length) : `\\u{${unseen.codePointAt(0)?.toString(16)}}`,
  );
}

/** A template for sentences with names in them. */
export function say(literals: TemplateStringsArray, ...names: string[]): string {
  return String.raw({ raw: literals }, ...names.map(visible));
}

export const exchangeLabel = (name: string): string => name || '(default)';

export const fromBase64 = (text: string): Uint8Array<ArrayBuffer> =>
  Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

function bytesIn(text: string): Uint8Array | undefined {
  const base64 = BASE64_FIELD.exec(text)?.[1];
  if (base64) return fromBase64(base64);
  return CONTROL_CHARACTER.test(text) ? new TextEncoder().encode(text) : undefined;
}

function hexText(text: string): string | undefined {
  const bytes = bytesIn(text);
  return bytes && `bytes ${Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join(' ')}`;
}

function withHex(value: unknown): unknown {
  if (typeof value === 'string') return hexText(value) ?? value;
  if (Array.isArray(value)) return value.map(withHex);
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, withHex(inner)]));
}

/** The value of an argument or header. Bytes are shown in hex, and the text "3" in quotes, unlike the number. */
export function fieldText(value: unknown): string {
  const isPlainText = typeof value === 'string' && !JSON_LOOKALIKE.test(value);
  return isPlainText ? (hexText(value) ?? visible(value)) : exactJson(withHex(value));
}
