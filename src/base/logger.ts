import type { Tail } from './tail.ts';

type LogMethod = (fields: object, message: string) => void;

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'fatal', 'silent'] as const;

export type LogLevel = (typeof LOG_LEVELS)[number];

/** The part of pino that the broker uses. Users' text belongs in `fields`, where it is escaped. */
export interface Logger {
  readonly debug: LogMethod;
  readonly info: LogMethod;
  readonly warn: LogMethod;
  readonly error: LogMethod;
  /** How many lines could not be written, for a logger that counts them. */
  readonly droppedLines?: () => number;
  /** For a logger whose level an operator may change. */
  readonly setLevel?: (level: LogLevel) => void;
  /** For a logger that keeps its last lines. */
  readonly recentLines?: Tail<string>;
}

const ignore: LogMethod = () => undefined;

export const silentLogger: Logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };
