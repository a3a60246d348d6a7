import type { ApiClient } from '../ctl/api-client.ts';
import { parseJson } from '../ctl/command.ts';
import { CtlFailure } from '../ctl/failure.ts';
import type { Printer } from './printer.ts';

/** What a command was given as `name=value` or as `--name value`, with `_` for each dash of a name. */
export type Fields = Readonly<Record<string, string>>;

export interface Invocation {
  readonly api: ApiClient;
  readonly printer: Printer;
  /** Those that come before the command, such as `config`. */
  readonly options: Fields;
  /** With `vhost`, which is `/` unless one is named. */
  readonly fields: Fields;
  /** Undefined unless one is named. */
  readonly vhost: string | undefined;
  /** The words after the command that are no fields: columns, or a file. */
  readonly words: readonly string[];
  /** The query that sorts a list. */
  readonly order: Fields;
}

/** One thing that rabbitmqadmin does, in either syntax. */
export interface Action {
  readonly required?: readonly string[];
  /** With their defaults. */
  readonly optional?: Readonly<Record<string, string | undefined>>;
  /** Defaults that only the second syntax has. */
  readonly secondDefaults?: Fields;
  /** The second syntax's letters for some of the fields. */
  readonly letters?: Fields;
  readonly takesWords?: boolean;
  /** It reaches no broker, and so needs no settings from the file. */
  readonly isLocal?: boolean;
  run(invocation: Invocation): Promise<void>;
}

const JSON_FIELDS = ['arguments', 'definition', 'value', 'properties', 'priority'];

export const bodyOf = (fields: Fields): Record<string, unknown> =>
  Object.fromEntries(
    Object.entries(fields).map(([name, text]) => [name, JSON_FIELDS.includes(name) ? parseJson(text) : text]),
  );

export function required(fields: Fields, name: string): string {
  const text = fields[name];
  if (text === undefined) throw new CtlFailure('usage', `mandatory argument "${name}" is required`);
  return text;
}
