import { createRequire } from 'node:module';
import { longField, textOf } from '../../codec/field-values.ts';
import { headerOf } from '../../codec/properties.ts';
import { fitsShortString } from '../../codec/wire.ts';
import { preconditionFailed } from '../../model/errors.ts';
import type { Message, Recurrence } from '../../model/message.ts';
import { CRON_HEADER, CRON_TIMEZONE_HEADER, SCHEDULED_FOR_HEADER } from './delay-headers.ts';

type Schedule = Omit<Recurrence, 'atMs'>;

const UTC = 'UTC';
/** Leaves out what else the library would take: a date, a nickname, a field for the year. */
const FIVE_OR_SIX_FIELDS = /^[\w*?,/#+-]+( [\w*?,/#+-]+){4,5}$/;

const invalid = (header: string, cause: string): Error => preconditionFailed(`invalid ${header}: ${cause}`);

/** The first time of the schedule after this one, both by the wall clock. Undefined if there is none. */
export function nextTimeMs({ cron, timezone }: Schedule, afterMs: number): number | undefined {
  // Loaded here, so that a broker without a schedule never loads it.
  const { Cron }: typeof import('croner') = createRequire(import.meta.url)('croner');
  // An offset spares the library its lookups in the time zone database, which take most of its time.
  const zone = timezone === UTC ? { utcOffset: 0 } : { timezone };
  return new Cron(cron, zone).nextRun(new Date(Math.floor(afterMs)))?.getTime();
}

function timezoneOf(message: Message): string {
  const field = headerOf(message, CRON_TIMEZONE_HEADER);
  if (!field) return UTC;
  const timeZone = textOf(field) ?? '';
  try {
    return new Intl.DateTimeFormat('en', { timeZone }).resolvedOptions().timeZone === UTC ? UTC : timeZone;
  } catch {
    throw invalid(CRON_TIMEZONE_HEADER, `it must name a time zone, such as Europe/Berlin, not '${timeZone}'`);
  }
}

/** What a publish with `x-cron` asks for, with its first time. Throws a 406 that names the header at fault. */
export function recurrenceOf(message: Message, nowMs: number): Recurrence {
  const cron = (textOf(headerOf(message, CRON_HEADER)) ?? '').trim().replace(/\s+/g, ' ');
  if (!fitsShortString(cron) || !FIVE_OR_SIX_FIELDS.test(cron)) {
    throw invalid(CRON_HEADER, "it must be five fields, as in '30 2 * * *', or six with the seconds first");
  }
  const schedule = { cron, timezone: timezoneOf(message) };
  let atMs: number | undefined;
  try {
    atMs = nextTimeMs(schedule, nowMs);
  } catch (error) {
    throw invalid(CRON_HEADER, (error as Error).message.replace(/^Cron\w*: /, ''));
  }
  if (atMs === undefined) throw invalid(CRON_HEADER, `'${cron}' names no time that will come`);
  return { ...schedule, atMs };
}

/** The message as it waits. Its schedule is no header any more, so no copy of it can start another. */
export function recurring(message: Message, recurrence: Recurrence): Message {
  const headers = new Map([CRON_HEADER, CRON_TIMEZONE_HEADER].map((name) => [name, null]));
  const waiting = message.edited({ headers });
  waiting.annotations = { ...message.annotations, recurrence };
  return waiting;
}

/** The copy of a recurring message that is routed for one time. */
export function firingOf(message: Message, atMs: number): Message {
  const firing = message.edited({ headers: new Map([[SCHEDULED_FOR_HEADER, longField(Math.floor(atMs))]]) });
  const { recurrence: _, ...others } = message.annotations ?? {};
  firing.annotations = Object.keys(others).length > 0 ? others : undefined;
  return firing;
}
