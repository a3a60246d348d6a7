/** The package is called from plain JavaScript too, where a misspelt `dataDir` would give a broker that forgets everything. */
import { inspect } from 'node:util';
import type { ProtocolOptions } from './protocol-options.ts';

export interface Expectation {
  /** Completes "… must be". */
  readonly words: string;
  readonly fits: (value: unknown) => boolean;
}

/** Not by its prototype, since Jest has an `Object` of its own. A promise, a URL or a module is not one. */
const isRecord = (value: unknown): value is object => Object.prototype.toString.call(value) === '[object Object]';

export const TEXT: Expectation = {
  words: 'a string that is not empty',
  fits: (value) => typeof value === 'string' && value !== '',
};

export const PORT: Expectation = {
  words: 'a whole number from 0 to 65535',
  fits: (value) => typeof value === 'number' && Number.isInteger(value) && value >= 0 && value <= 65_535,
};

export const DEFINITIONS: Expectation = {
  words: 'a plain object or a path',
  fits: (value) => isRecord(value) || TEXT.fits(value),
};

const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;

export const LOGGER: Expectation = {
  words: `an object with the methods ${LOG_LEVELS.join(', ')}`,
  fits: (value) => LOG_LEVELS.every((level) => typeof Object(value)[level] === 'function'),
};

export function protocolExpectations(options: unknown): Record<keyof ProtocolOptions, Expectation> {
  const webAmqp: Expectation = {
    words: 'a boolean, and false without the option managementPort',
    fits: (value) => value === false || (value === true && Object(options).managementPort !== undefined),
  };
  return { stompPort: PORT, mqttPort: PORT, webStompPort: PORT, webMqttPort: PORT, webAmqp };
}

/** Leaves out what an object holds, which may be a password. */
const show = (value: unknown): string => inspect(value, { depth: -1, maxStringLength: 60, customInspect: false });

export function checkArgument(caller: string, name: string, value: unknown, { words, fits }: Expectation): void {
  if (!fits(value)) throw new TypeError(`${caller}: ${name} must be ${words}, not ${show(value)}`);
}

/** An option that is undefined counts as left out. */
export function checkOptions<Options extends object>(
  caller: string,
  options: Options,
  expectations: Readonly<Record<keyof Options, Expectation>>,
): void {
  const known = new Map(Object.entries<Expectation>(expectations));
  const names = [...known.keys()].join(', ');
  checkArgument(caller, 'the options', options, { words: `an object such as { ${names} }`, fits: isRecord });
  for (const [name, value] of Object.entries(options)) {
    const expectation = known.get(name);
    if (!expectation) throw new TypeError(`${caller} has no option ${JSON.stringify(name)}; it has ${names}`);
    if (value !== undefined) checkArgument(caller, name, value, expectation);
  }
}
