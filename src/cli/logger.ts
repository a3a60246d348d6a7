import { destination, type Logger, pino } from 'pino';
import type { LogLevel } from '../server/config/setting.ts';

/** Readable lines on a terminal, JSON elsewhere. Writes are synchronous, so the line before an exit is not lost. */
export async function createLogger(level: LogLevel): Promise<Logger> {
  if (!process.stdout.isTTY) {
    const formatters = { level: (label: string): object => ({ level: label }) };
    return pino<never>({ level, formatters, timestamp: pino.stdTimeFunctions.isoTime }, destination({ sync: true }));
  }
  const { default: pretty } = await import('pino-pretty');
  return pino<never>({ level }, pretty({ sync: true, singleLine: true, ignore: 'pid,hostname' }));
}
