import { compilePattern } from '../../base/pattern.ts';
import type { Address } from './server-config.ts';

/** Says what was expected. The caller adds where the value stands. */
export class BadValue extends Error {}

export type Parse<T> = (text: string) => T;

function refuse(expected: string, text: string): never {
  throw new BadValue(`expected ${expected}, found ${JSON.stringify(text)}`);
}

export const nonEmpty: Parse<string> = (text) => (text === '' ? refuse('a value', text) : text);

export function integer(min: number, max: number): Parse<number> {
  return (text) =>
    /^\d+$/.test(text) && Number(text) >= min && Number(text) <= max
      ? Number(text)
      : refuse(`a whole number from ${min} to ${max}`, text);
}

export function oneOf<const T>(choices: Readonly<Record<string, T>>): Parse<T> {
  return (text) => {
    const match = Object.entries(choices).find(([word]) => word.toLowerCase() === text.toLowerCase());
    return match ? match[1] : refuse(`one of ${Object.keys(choices).join(', ')}`, text);
  };
}

/** Reads `word` as `meaning`, and anything else with `parse`. */
export function orWord<T, W>(parse: Parse<T>, word: string, meaning: W): Parse<T | W> {
  return (text) => (text.toLowerCase() === word ? meaning : parse(text));
}

export const boolean: Parse<boolean> = oneOf({ true: true, false: false, on: true, off: false, 1: true, 0: false });

export const port: Parse<number> = integer(0, 65_535);

export function decimal(max: number): Parse<number> {
  return (text) =>
    /^\d*\.?\d+$/.test(text) && Number(text) <= max ? Number(text) : refuse(`a number from 0 to ${max}`, text);
}

/** As in RabbitMQ, `2GB` counts in thousands, while `2GiB`, `2Gi` and `2G` count in 1024s. */
export function bytes(min = 0, max = Number.MAX_SAFE_INTEGER): Parse<number> {
  return (text) => {
    const match = /^(\d+(?:\.\d+)?) ?(?:([kmgt])(i?b?)|b)?$/.exec(text.toLowerCase());
    if (!match) return refuse('a size such as 1048576, 500MB or 2GiB', text);
    const [, amount, prefix, suffix] = match;
    const power = prefix === undefined ? 0 : 'kmgt'.indexOf(prefix) + 1;
    const size = Math.round(Number(amount) * (suffix === 'b' ? 1000 : 1024) ** power);
    return size >= min && size <= max ? size : refuse(`from ${min} to ${max} bytes`, text);
  };
}

const UNIT_MS: Readonly<Record<string, number>> = { ms: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5, w: 6048e5 };

/** Milliseconds, or amounts with units such as `1h30m`. */
export function durationMs(min: number): Parse<number> {
  return (text) => {
    if (!/^(\d+|(\d+(ms|[smhdw]))+)$/.test(text)) return refuse('milliseconds, or a time such as 90s or 1h30m', text);
    const parts = [...text.matchAll(/(\d+)([a-z]*)/g)].map(
      ([, amount, unit = '']) => Number(amount) * (UNIT_MS[unit] ?? 1),
    );
    return integer(min, Number.MAX_SAFE_INTEGER)(String(parts.reduce((sum, part) => sum + part)));
  };
}

/** `5672`, `127.0.0.1:5672`, `[::1]:5672`, or RabbitMQ's `::1:5672`. */
export const address: Parse<Address> = (text) => {
  const colon = text.lastIndexOf(':');
  if (colon === -1) return { port: port(text) };
  return { host: nonEmpty(text.slice(0, colon).replace(/^\[(.*)\]$/, '$1')), port: port(text.slice(colon + 1)) };
};

export const pattern: Parse<string> = (text) => {
  try {
    compilePattern(text);
    return text;
  } catch (error) {
    return refuse(`a regular expression (${(error as SyntaxError).message})`, text);
  }
};

export const postgresUrl: Parse<string> = (text) => {
  // The text is not quoted back, since it may hold a password.
  if (!/^postgres(ql)?:\/\//.test(text)) throw new BadValue('expected a URL that starts with postgres://');
  return text;
};

export const webUrl: Parse<string> = (text) => {
  if (!/^https?:\/\//i.test(text) || !URL.canParse(text)) throw new BadValue('expected an http:// or https:// URL');
  return text;
};

export const httpsUrl: Parse<string> = (text) => {
  // The text is not quoted back, since it may hold a password.
  if (!/^https:\/\//i.test(text) || !URL.canParse(text)) throw new BadValue('expected a URL that starts with https://');
  return text;
};

/** As a browser sends it: in lower case, and without the scheme's usual port. */
export const origin: Parse<string> = (text) => {
  if (!/^[a-z][\w+.-]*:\/\/[^/*@?#]+\/?$/i.test(text) || !URL.canParse(text)) {
    return refuse('an origin such as https://tools.example.com', text);
  }
  const { protocol, host } = new URL(text);
  return `${protocol}//${host}`;
};

/** `mq`, `/mq` and `/mq/` all give `/mq`. */
export const pathPrefix: Parse<string> = (text) => {
  const segments = text.split('/').filter((segment) => segment !== '');
  if (!segments.every((segment) => /^(?!\.\.?$)[\w.~@+-]+$/.test(segment))) return refuse('a path such as /mq', text);
  return segments.map((segment) => `/${segment}`).join('');
};

export const headerValue: Parse<string> = (text) => (/^[ -~]+$/.test(text) ? text : refuse('a line of ASCII', text));
