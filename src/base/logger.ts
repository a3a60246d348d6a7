type LogMethod = (fields: object, message: string) => void;

/** The part of pino that the broker uses. Users' text belongs in `fields`, where it is escaped. */
export interface Logger {
  readonly debug: LogMethod;
  readonly info: LogMethod;
  readonly warn: LogMethod;
  readonly error: LogMethod;
  /** How many lines could not be written, for a logger that counts them. */
  readonly droppedLines?: () => number;
}

const ignore: LogMethod = () => undefined;

export const silentLogger: Logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };
