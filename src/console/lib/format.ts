const exact = new Intl.NumberFormat('en');
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const timeOfDay = new Intl.DateTimeFormat('en-GB', { timeStyle: 'medium' });
const dateAndTime = new Intl.DateTimeFormat('en-GB', { dateStyle: 'medium', timeStyle: 'medium' });

const BYTE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
const TIME_UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
] as const;

/** Milliseconds since 1970, or an ISO date. */
export type Instant = number | string;

export const count = (value: number): string => exact.format(value);
export const compact = (value: number): string => short.format(value);
export const plural = (value: number, noun: string): string => `${count(value)} ${noun}${value === 1 ? '' : 's'}`;

const rounded = (value: number): string => count(Number(value.toFixed(Math.abs(value) < 10 ? 1 : 0)));

export const rate = (perSecond: number): string => `${rounded(perSecond)}/s`;

export function bytes(value: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), BYTE_UNITS.length - 1);
  return `${rounded(value / 1024 ** power)} ${BYTE_UNITS[power]}`;
}

/** The largest unit that fits and the one after it: "2 h 5 min". */
export function duration(ms: number): string {
  const index = TIME_UNITS.findIndex(([, unitMs]) => ms >= unitMs);
  const [major, minor] = index < 0 ? [] : TIME_UNITS.slice(index);
  if (!major) return `${Math.round(ms)} ms`;
  if (!minor) return `${rounded(ms / major[1])} ${major[0]}`;
  const rest = Math.floor((ms % major[1]) / minor[1]);
  return `${count(Math.floor(ms / major[1]))} ${major[0]}${rest > 0 ? ` ${rest} ${minor[0]}` : ''}`;
}

/** Every unit that is needed, for a setting: "1 h 59 s". */
export function exactDuration(ms: number): string {
  let rest = ms;
  const parts = [...TIME_UNITS, ['ms', 1] as const].flatMap(([unit, unitMs]) => {
    const whole = Math.floor(rest / unitMs);
    rest -= whole * unitMs;
    return whole > 0 ? `${count(whole)} ${unit}` : [];
  });
  return parts.join(' ') || '0 ms';
}

export function relativeTime(instant: Instant): string {
  const aheadSeconds = Math.trunc((new Date(instant).getTime() - Date.now()) / 1000);
  if (aheadSeconds === 0) return 'now';
  return aheadSeconds > 0 ? `in ${duration(aheadSeconds * 1000)}` : `${duration(aheadSeconds * -1000)} ago`;
}

export const clockTime = (ms: number): string => timeOfDay.format(ms);

/** Publishers choose their own timestamps, and not every number is a date. */
export function dateTime(instant: Instant): string {
  const date = new Date(instant);
  return Number.isNaN(date.getTime()) ? String(instant) : dateAndTime.format(date);
}
