// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are RabbitMQ's placeholders, not JavaScript's
import { escapePattern } from '../../base/pattern.ts';

/** Fills `${username}` and its like into a pattern, so that each value stays text in the language of that pattern. */
export type Variables = Readonly<Record<string, string | undefined>>;

const PLACEHOLDER = /\$\{(\w+)\}/g;

export const USERNAME_PATTERN = '${username}';

/** `CORP\ann` gives Active Directory's two variables too. */
export function variablesOfUser(username: string): Variables {
  const [, domain, user] = /^([^\\]+)\\(.+)$/s.exec(username) ?? [];
  return { username, ad_domain: domain, ad_user: user };
}

/** As in RabbitMQ, a placeholder without a value stays as it is. */
export function fill(
  pattern: string,
  variables: Variables,
  quote: (value: string, name: string) => string = (value) => value,
): string {
  return pattern.replace(PLACEHOLDER, (placeholder, name: string) => {
    const value = Object.hasOwn(variables, name) ? variables[name] : undefined;
    return value === undefined ? placeholder : quote(value, name);
  });
}

/** A pattern without `=` is no DN with parts to break out of: it is a whole DN, or a name such as `ann@corp.example`. */
export function fillDn(pattern: string, variables: Variables): string {
  if (!pattern.includes('=')) return fill(pattern, variables);
  return fill(pattern, variables, (value, name) => (name === 'user_dn' ? value : escapeDnValue(value)));
}

export const fillRegex = (pattern: string, variables: Variables): string => fill(pattern, variables, escapePattern);

/** RFC 4514, section 2.4. */
const escapeDnValue = (value: string): string =>
  value.replace(/["+,;<>\\=]|^[ #]| $/g, '\\$&').replaceAll('\0', '\\00');

/** One spelling for the DNs that a directory takes for equal: without case, spaces between parts, or a choice of escapes. */
export function normalDn(dn: string): string {
  const byte = (hex: string): string => String.fromCharCode(Number.parseInt(hex, 16));
  const bytes = Buffer.from(dn)
    .toString('latin1')
    .replace(/\\([\da-f]{2})|\\(.)| *([,=+]) */gis, (_match, hex?: string, char?: string, separator?: string) =>
      separator ? `\0${separator}` : (char ?? byte(hex ?? '')),
    );
  return Buffer.from(bytes, 'latin1').toString().toLowerCase();
}
