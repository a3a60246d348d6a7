import { type Logger, pino } from 'pino';
import type { LogLevel } from '../base/logger.ts';
import { Tail } from '../base/tail.ts';
import { LogOutput } from './log-output.ts';

const KEPT_LINES = 1000;
const KEPT_LINE_LENGTH = 4096;

type StandardOutput = typeof process.stdout & { readonly _handle?: { setBlocking?(isBlocking: boolean): void } };

/** Readable lines on a terminal, JSON elsewhere. A log that cannot be written, or is not read, costs only its lines. */
export async function createLogger(level: LogLevel): Promise<Logger & { droppedLines(): number }> {
  const stdout: StandardOutput = process.stdout;
  // Node leaves a terminal blocking, where Ctrl-S would freeze the broker, and has no public way to change that.
  stdout._handle?.setBlocking?.(false);
  // Node prints its own warnings there.
  process.stderr.on('error', () => undefined);

  const output = new LogOutput(stdout.fd, (lines) => logger.warn({ lines }, 'Log lines were dropped'));
  process.on('exit', () => output.drain());
  const format = stdout.isTTY ? await readableFormat() : (line: string): string => line;
  const formatters = { level: (label: string): object => ({ level: label }) };
  const recentLines = new Tail<string>(KEPT_LINES);
  const write = (line: string): void => {
    recentLines.push(line.slice(0, KEPT_LINE_LENGTH).trimEnd());
    output.write(format(line));
  };
  const logger: Logger = pino<never>({ level, formatters, timestamp: pino.stdTimeFunctions.isoTime }, { write });
  const setLevel = (newLevel: LogLevel): void => {
    logger.level = newLevel;
  };
  return Object.assign(logger, { droppedLines: () => output.droppedLines, setLevel, recentLines });
}

async function readableFormat(): Promise<(line: string) => string> {
  const { default: pretty } = await import('pino-pretty');
  return pretty.prettyFactory({ singleLine: true, ignore: 'pid,hostname' });
}
