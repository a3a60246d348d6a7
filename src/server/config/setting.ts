import type { LogLevel } from '../../base/logger.ts';
import type { Encryption } from './encrypted-values.ts';
import type { ProtocolName, ServerConfig } from './server-config.ts';
import type { Parse } from './values.ts';
import * as value from './values.ts';

export interface ServeConfig extends ServerConfig {
  readonly logLevel?: LogLevel;
  /** RabbitMQ's address for AMQP, which yields to that of an HTTP port. */
  readonly nodeAddress?: string;
  /** The setting that the named validator of passwords needs. */
  readonly passwordRule?: 'passwordMinLength' | 'passwordPattern';
  readonly encryption?: Encryption;
  readonly pidFile?: string;
  readonly definitionsBackend?: 'local' | 'https';
  /** RabbitMQ's older way to ask for HTTPS. */
  readonly managementPortHasTls?: boolean;
}

/** What a value changes. `name` is what the `*` of its key stood for, and `innerName` what a second one did. */
type Read = (text: string, name: string, earlier: ServeConfig, innerName?: string) => ServeConfig;

export interface ConfigOption {
  /** With its placeholder. Each flag is a `LEVERET_*` variable too. */
  readonly flag?: string;
  /** RabbitMQ's environment variable. */
  readonly variable?: string;
  /** Keys of `rabbitmq.conf`. A `*` stands for any name. */
  readonly keys?: readonly string[];
  /** As in RabbitMQ, its keys do not count if there is a list of enabled plugins without this one. */
  readonly plugin?: string;
  readonly help: string;
  readonly byDefault?: string | number;
  /** Each of its variables has a twin that ends in `_FILE`, and names a file with the value. */
  readonly isSecret?: boolean;
  /** An empty variable stops the start, where otherwise it counts as unset. For settings whose default is less safe. */
  readonly neverEmpty?: boolean;
  readonly read: Read;
}

type Element<K extends keyof ServeConfig> = NonNullable<ServeConfig[K]> extends readonly (infer T)[] ? T : never;

export function set<K extends keyof ServeConfig>(field: K, parse: Parse<ServeConfig[K]>): Read {
  return (text) => ({ [field]: parse(text) });
}

/** Numbered keys such as `auth_mechanisms.1` together replace the default list. */
export function append<
  K extends 'listeners' | 'tlsListeners' | `${ProtocolName}${'' | 'Tls'}Listeners` | 'authMechanisms' | 'corsOrigins',
>(field: K, parse: Parse<Element<K>>): Read {
  return (text, _name, earlier) => ({
    [field]: text.toLowerCase() === 'none' ? [] : [...(earlier[field] ?? []), parse(text)],
  });
}

/** Keys such as `loopback_users.guest = false` add their name to the list or take it out. */
export function toggle(field: 'loopbackUsers' | 'defaultUserTags', initial: readonly string[]): Read {
  return (text, name, earlier) => {
    if (name === '') return { [field]: value.oneOf({ none: [] })(text) };
    const others = (earlier[field] ?? initial).filter((member) => member !== name);
    return { [field]: value.boolean(text) ? [...others, name] : others };
  };
}

/** What the `*` of a setting's key stands for in `key`: empty if it has none, and undefined if `key` is another. */
function wildcardIn(key: string, pattern: string): string | undefined {
  const [start = '', end] = pattern.toLowerCase().split('*');
  const lowerKey = key.toLowerCase();
  if (end === undefined) return lowerKey === start ? '' : undefined;
  if (key.length < pattern.length || !lowerKey.startsWith(start) || !lowerKey.endsWith(end)) return undefined;
  return key.slice(start.length, key.length - end.length).replaceAll('\\.', '.');
}

/** As `wildcardIn`, for a pattern that may have a second `*`. */
export function wildcardsIn(key: string, pattern: string): [name: string, innerName?: string] | undefined {
  const [start = '', middle = '', end] = pattern.split('*');
  if (end === undefined) {
    const name = wildcardIn(key, pattern);
    return name === undefined ? undefined : [name];
  }
  const split = Math.max(0, key.toLowerCase().indexOf(middle, start.length));
  const name = wildcardIn(key.slice(0, split), `${start}*`);
  const innerName = wildcardIn(key.slice(split), `${middle}*${end}`);
  return name === undefined || innerName === undefined ? undefined : [name, innerName];
}

/** `--data-dir <folder>` gives `data-dir`. */
export const flagName = (flag: string): string => flag.replace(/^--| .*/g, '');

/** The setting's environment variables. Of two that are set, the later one wins. */
export function variablesOf({ variable, flag }: ConfigOption): string[] {
  const own = flag && `LEVERET_${flagName(flag).replaceAll('-', '_').toUpperCase()}`;
  return [variable, own].filter((name) => name !== undefined);
}
