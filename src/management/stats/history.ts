import type { Clock } from '../../base/clock.ts';
import type { Pacer } from '../../base/pacer.ts';
import type { View } from '../api/listing.ts';
import type { Rate } from '../api-types.ts';
import { type PackedSeries, packSeries, type Sample, type Series, unpackSeries } from './series.ts';

export const SAMPLE_INTERVAL_MS = 5000;
const KEPT_MS = 10 * 60_000;
const LONG_SERIES = KEPT_MS / SAMPLE_INTERVAL_MS + 1;
/** Enough for a rate. */
const SHORT_SERIES = 2;
/** Beyond this many subjects, only those whose chart was asked for keep a long series. */
const MAX_LONG_SERIES = 500;

/** How much history a request wants. */
export interface HistoryWindow {
  readonly ageMs: number;
  readonly stepMs: number;
}

export type Rated<Name extends string> = Record<Name, number> & Record<`${Name}_details`, Rate>;

/** Ten minutes of some figures, for each subject of one kind. Subjects that are deleted take their history with them. */
export class History<Subject extends object, Name extends string> {
  readonly figures: Readonly<Record<Name, (subject: Subject) => number>>;
  private readonly names: readonly Name[];
  private readonly clock: Clock;
  private series = new WeakMap<Subject, Series | PackedSeries>();
  private readonly chartedAtMs = new WeakMap<Subject, number>();
  /** When the figures were read, newest first. */
  private ticksMs: number[] = [];

  constructor(clock: Clock, figures: Record<Name, (subject: Subject) => number>) {
    this.clock = clock;
    this.figures = figures;
    this.names = Object.keys(figures) as Name[];
  }

  async record(subjects: Iterable<Subject>, pacer: Pacer): Promise<void> {
    const atMs = this.clock.now();
    const readers = this.names.map((name) => this.figures[name]);
    let seriesCount = 0;
    await pacer.each(subjects, (subject) => {
      const series = this.seriesOf(subject);
      const last = series?.samples[0]?.values;
      if (series) seriesCount++;
      if (readers.every((read, index) => read(subject) === (last?.[index] ?? 0))) return;
      const sample = { atMs, values: readers.map((read) => read(subject)) };
      const { samples: older = [], knownFromMs = 0 } = series ?? {};
      const isLong = seriesCount <= MAX_LONG_SERIES || atMs - (this.chartedAtMs.get(subject) ?? -Infinity) < KEPT_MS;
      const samples = [sample, ...older.slice(0, (isLong ? LONG_SERIES : SHORT_SERIES) - 1)];
      const isCut = samples.length <= older.length;
      const kept = { samples, knownFromMs: isCut ? (samples.at(-1) as Sample).atMs : knownFromMs };
      this.series.set(subject, samples.length > SHORT_SERIES ? kept : packSeries(kept));
    });
    this.ticksMs = [atMs, ...this.ticksMs.slice(0, LONG_SERIES - 1)];
  }

  clear(): void {
    this.series = new WeakMap();
    this.ticksMs = [];
  }

  /** A figure now, and at each tick of the last `spanMs` since the subject was first sampled. */
  valuesOf(subject: Subject, name: Name, spanMs: number): number[] {
    const samples = this.seriesOf(subject)?.samples ?? [];
    const index = this.names.indexOf(name);
    const past = this.ticksMs
      .filter((atMs) => this.clock.now() - atMs < spanMs)
      .flatMap((atMs) => samples.find((sample) => sample.atMs <= atMs) ?? [])
      .map(({ values }) => values[index] ?? 0);
    return [this.figures[name](subject), ...past];
  }

  /** Since the tick that last saw one of its figures change. Infinity if all have always been zero. */
  unchangedForMs(subject: Subject): number {
    const last = this.seriesOf(subject)?.samples[0];
    if (this.names.some((name, index) => this.figures[name](subject) !== (last?.values[index] ?? 0))) return 0;
    return this.clock.now() - (last?.atMs ?? -Infinity);
  }

  /** Each figure as it is now, with its rate beside it. */
  rated<Chosen extends Name>(subject: Subject, names: readonly Chosen[], span?: HistoryWindow): Rated<Chosen> {
    const answer: Record<string, number | Rate> = {};
    for (const name of names) {
      answer[name] = this.figures[name](subject);
      answer[`${name}_details`] = this.details(subject, name, span);
    }
    return answer as Rated<Chosen>;
  }

  /** As `rated`, for the fields of a list's items. */
  view<Item, Chosen extends Name>(
    names: readonly Chosen[],
    subjectOf: (item: Item) => Subject,
    span?: HistoryWindow,
  ): View<Item, Rated<Chosen>> {
    const fields = names.flatMap((name) => [
      [name, (item: Item) => this.figures[name](subjectOf(item))],
      [`${name}_details`, (item: Item) => this.details(subjectOf(item), name, span)],
    ]);
    return Object.fromEntries(fields);
  }

  details(subject: Subject, name: Name, span?: HistoryWindow): Rate {
    const nowMs = this.clock.now();
    const series = this.seriesOf(subject);
    const index = this.names.indexOf(name);
    const valueAt = (atMs: number): number => series?.samples.find((sample) => sample.atMs <= atMs)?.values[index] ?? 0;
    const isKnown = (atMs: number): boolean => atMs >= (series?.knownFromMs ?? 0);

    const fromMs = this.ticksMs.slice(0, 2).findLast(isKnown);
    // Just after the start, a burst divided by a few milliseconds would be an absurd rate.
    const rate =
      fromMs === undefined
        ? 0
        : perSecond(this.figures[name](subject) - valueAt(fromMs), Math.max(nowMs - fromMs, 1000));
    if (span === undefined) return { rate };

    this.chartedAtMs.set(subject, nowMs);
    const stride = Math.max(1, Math.round(span.stepMs / SAMPLE_INTERVAL_MS));
    const samples = this.ticksMs
      .filter((atMs, tick) => tick % stride === 0 && isKnown(atMs) && nowMs - atMs <= span.ageMs + SAMPLE_INTERVAL_MS)
      .map((atMs) => ({ timestamp: Math.round(atMs), sample: valueAt(atMs) }));
    const [newest, oldest] = [samples[0], samples.at(-1)];
    if (newest === undefined || oldest === undefined) return { rate, samples };
    const avg = samples.reduce((sum, { sample }) => sum + sample, 0) / samples.length;
    const spannedMs = newest.timestamp - oldest.timestamp;
    return { rate, samples, avg, avg_rate: spannedMs > 0 ? perSecond(newest.sample - oldest.sample, spannedMs) : 0 };
  }

  private seriesOf(subject: Subject): Series | undefined {
    const series = this.series.get(subject);
    return Array.isArray(series) ? unpackSeries(series) : series;
  }
}

const perSecond = (change: number, elapsedMs: number): number => Math.round((change * 10_000) / elapsedMs) / 10;
