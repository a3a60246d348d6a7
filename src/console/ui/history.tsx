import type { VNode } from 'preact';
import type { Queue, Rate } from '../lib/api.ts';
import { count, rate } from '../lib/format.ts';
import { param, type Query, setParams } from '../lib/router.ts';
import { Segmented } from './button.tsx';
import { Chart, HUES, type Series } from './chart.tsx';

const SAMPLE_SECONDS = 5;
const SPANS_MINUTES = [1, 5, 10];
const DEFAULT_SPAN_MINUTES = 5;

const spanMinutes = (): number =>
  SPANS_MINUTES.find((minutes) => minutes === Number(param('minutes'))) ?? DEFAULT_SPAN_MINUTES;

/** Asks the API for the samples of the chosen span. */
export function historyQuery(...kinds: ('msg_rates' | 'lengths' | 'data_rates')[]): Query {
  return Object.fromEntries(
    kinds.flatMap((kind) => [
      [`${kind}_age`, spanMinutes() * 60 + SAMPLE_SECONDS], // A rate needs the sample before it.
      [`${kind}_incr`, SAMPLE_SECONDS],
    ]),
  );
}

export function SpanPicker(): VNode {
  return (
    <Segmented
      label="Time span"
      options={SPANS_MINUTES.map((minutes) => `${minutes} min`)}
      value={`${spanMinutes()} min`}
      onChange={(choice) => setParams({ minutes: Number.parseInt(choice, 10) })}
    />
  );
}

type Counter = readonly [label: string, hue: string, details: Rate];

/** The API's samples are running totals, newest first. */
function ratesOf([label, hue, { rate: current, samples = [] }]: Counter): Series {
  const points = new Map<number, number>();
  samples.forEach(({ timestamp, sample }, index) => {
    const earlier = samples[index + 1];
    if (earlier)
      points.set(timestamp, Math.max(0, ((sample - earlier.sample) * 1000) / (timestamp - earlier.timestamp)));
  });
  return { label, hue, current, points };
}

function levelsOf(label: string, hue: string, current: number, { samples = [] }: Rate): Series {
  return { label, hue, current, points: new Map(samples.map(({ timestamp, sample }) => [timestamp, sample])) };
}

interface RatesChartProps {
  readonly title?: string;
  readonly counters: readonly Counter[];
  readonly format?: (perSecond: number) => string;
}

export function RatesChart({ title = 'Message rates', counters, format = rate }: RatesChartProps): VNode {
  return <Chart title={title} series={counters.map(ratesOf)} spanMs={spanMinutes() * 60_000} format={format} />;
}

interface TrafficProps {
  readonly levelsTitle?: string | undefined;
  readonly stats: Queue['message_stats'];
  readonly totals: Pick<Queue, `messages_${'ready' | 'unacknowledged'}${'' | '_details'}`>;
}

/** Rates and backlog side by side, for one queue or for all. */
export function TrafficCharts({ stats, totals, levelsTitle = 'Backlog' }: TrafficProps): VNode {
  const backlog = [
    levelsOf('Ready', HUES.amber, totals.messages_ready, totals.messages_ready_details),
    levelsOf('Unacked', HUES.violet, totals.messages_unacknowledged, totals.messages_unacknowledged_details),
  ];
  return (
    <div class="columns">
      <RatesChart
        counters={[
          ['Published', HUES.green, stats.publish_details],
          ['Delivered', HUES.blue, stats.deliver_get_details],
          ['Redelivered', HUES.red, stats.redeliver_details],
        ]}
      />
      <Chart title={levelsTitle} series={backlog} spanMs={spanMinutes() * 60_000} format={count} />
    </div>
  );
}
