type LogMethod = (fields: object, message: string) => void;

/** The part of pino that the broker uses. Users' text belongs in `fields`, where it is escaped. */
export interface Logger {
  readonly debug: LogMethod;
  readonly info: LogMethod;
  readonly warn: LogMethod;
  readonly error: LogMethod;
}

const ignore: LogMethod = () => undefined;

export const silentLogger: Logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };
