import { DEFAULT_SETTINGS as DEFAULTS } from '../../model/broker-settings.ts';
import type { ServerConfig } from './server-config.ts';
import type { Parse } from './values.ts';
import * as value from './values.ts';

export type LogLevel = 'debug' | 'info' | 'warn' | 'error' | 'fatal' | 'silent';

export interface ServeConfig extends ServerConfig {
  readonly logLevel?: LogLevel;
}

/** What a value changes. `name` is what the `*` of its key stood for. */
type Read = (text: string, name: string, earlier: ServeConfig) => ServeConfig;

export interface Setting {
  /** With its placeholder. Each flag is a `LEVERET_*` variable too. */
  readonly flag?: string;
  /** RabbitMQ's environment variable. */
  readonly variable?: string;
  /** Keys of `rabbitmq.conf`. A final `*` stands for any name. */
  readonly keys?: readonly string[];
  readonly help: string;
  readonly byDefault?: string | number;
  readonly read: Read;
}

type Element<K extends keyof ServeConfig> = NonNullable<ServeConfig[K]> extends readonly (infer T)[] ? T : never;

export function set<K extends keyof ServeConfig>(field: K, parse: Parse<ServeConfig[K]>): Read {
  return (text) => ({ [field]: parse(text) });
}

/** Numbered keys such as `auth_mechanisms.1` together replace the default list. */
export function append<K extends 'listeners' | 'tlsListeners' | 'authMechanisms'>(
  field: K,
  parse: Parse<Element<K>>,
): Read {
  return (text, _name, earlier) => ({
    [field]: text.toLowerCase() === 'none' ? [] : [...(earlier[field] ?? []), parse(text)],
  });
}

/** Keys such as `loopback_users.guest = false` add their name to the default list or take it out. */
export function toggle(field: 'loopbackUsers' | 'defaultUserTags'): Read {
  return (text, name, earlier) => {
    if (name === '') return { [field]: value.oneOf({ none: [] })(text) };
    const others = (earlier[field] ?? DEFAULTS[field]).filter((member) => member !== name);
    return { [field]: value.boolean(text) ? [...others, name] : others };
  };
}

/** `--data-dir <folder>` gives `data-dir`. */
export const flagName = (flag: string): string => flag.replace(/^--| .*/g, '');

/** The setting's environment variables. Of two that are set, the later one wins. */
export function variablesOf({ variable, flag }: Setting): string[] {
  const own = flag && `LEVERET_${flagName(flag).replaceAll('-', '_').toUpperCase()}`;
  return [variable, own].filter((name) => name !== undefined);
}
