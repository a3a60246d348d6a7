import { text } from 'node:stream/consumers';
import { parseExactJson } from '../../base/exact-json.ts';
import type { Environment } from '../../server/config/conf-file.ts';
import { BadValue, integer, type Parse } from '../../server/config/values.ts';
import { causeOf } from '../../server/operator-error.ts';
import type { ApiClient } from './api-client.ts';
import { CtlFailure } from './failure.ts';
import type { Output } from './output.ts';

export interface Context {
  readonly api: ApiClient;
  readonly out: Output;
  /** With the variables of `rabbitmq-env.conf`. */
  readonly environment: Environment;
  readonly vhost: string;
  /** False if `vhost` is only the default. */
  readonly namesVhost: boolean;
  /** How long a command may wait for the broker. */
  readonly timeoutMs: number;
  /** The value of one of the command's own options, by its name without dashes in front. A switch gives "true". */
  readonly option: (name: string) => string | undefined;
}

export interface CtlCommand {
  /** The name and the arguments, in commander's notation. */
  readonly usage: string;
  readonly help: string;
  /** Each option's flag and help. */
  readonly options?: Readonly<Record<string, string>>;
  readonly run: (context: Context, ...args: string[]) => Promise<void>;
}

export const noVhost = (vhost: string): Record<number, string> => ({ 404: `Virtual host '${vhost}' does not exist` });

export const noUser = (user: string): Record<number, string> => ({ 404: `User "${user}" does not exist` });

export const noObject = (kind: string, name: string, vhost: string): Record<number, string> => ({
  404: `No ${kind} '${name}' in vhost '${vhost}'`,
});

export function parseOption<Value>(name: string, given: string, parse: Parse<Value>): Value {
  try {
    return parse(given);
  } catch (error) {
    throw error instanceof BadValue ? new CtlFailure('usage', `--${name}: ${error.message}`) : error;
  }
}

export function countOption({ option }: Context, name: string, min: number): number | undefined {
  const given = option(name);
  return given === undefined ? undefined : parseOption(name, given, integer(min, Number.MAX_SAFE_INTEGER));
}

export function parseJson(json: string): unknown {
  try {
    return parseExactJson(json);
  } catch (error) {
    // A shovel's definition holds passwords, and V8's message quotes the text too.
    if (/amqps?:/i.test(json)) throw new CtlFailure('usage', 'the value is not JSON');
    throw new CtlFailure('usage', `${json} is not JSON: ${causeOf(error)}`);
  }
}

export function parseObject(json: string): object {
  const value = parseJson(json);
  if (typeof value === 'object' && value !== null && !Array.isArray(value)) return value;
  throw new CtlFailure('usage', `${json} is not a JSON object`);
}

/** A password that is left off the command line comes from standard input, out of sight of `ps`. */
export async function passwordFrom(argument: string | undefined): Promise<string> {
  const password = argument ?? (process.stdin.isTTY ? '' : (await text(process.stdin)).replace(/\r?\n$/, ''));
  if (password === '') throw new CtlFailure('usage', 'give a password as an argument or on standard input');
  return password;
}
