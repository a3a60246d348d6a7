import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import 'uplot/dist/uPlot.min.css';
import { clockTime, compact } from '../lib/format.ts';
import { Card } from './layout.tsx';

/** Mid-tones that read on both themes, since a canvas cannot follow the style sheet. */
export const HUES = { green: '#1fa97f', blue: '#5b7cf0', amber: '#e39a2b', violet: '#a877e0', red: '#e2605a' };
const AXIS = { stroke: '#838a86', font: '11px Geist, sans-serif', ticks: { show: false } };
const GRID = { stroke: '#80808022', width: 1 };

export interface Series {
  readonly label: string;
  readonly hue: string;
  readonly current: number;
  /** Values by their time in milliseconds. */
  readonly points: ReadonlyMap<number, number>;
}

interface ChartProps {
  readonly title: string;
  readonly series: readonly Series[];
  readonly spanMs: number;
  readonly format: (value: number) => string;
}

function fade(hue: string): uPlot.Series.Fill {
  return ({ ctx, bbox }) => {
    const gradient = ctx.createLinearGradient(0, bbox.top, 0, bbox.top + bbox.height);
    gradient.addColorStop(0, `${hue}30`);
    gradient.addColorStop(1, `${hue}00`);
    return gradient;
  };
}

function plotOptions({ series, spanMs }: ChartProps, onHover: (index: number | undefined) => void): uPlot.Options {
  // Given fewer than two samples, uPlot would make up a range: in 1970, or in the future.
  const spanUpTo = (endMs: number): [number, number] => [endMs - spanMs, endMs];
  const timeLabel = (ms: number): string => clockTime(ms).slice(0, spanMs > 120_000 ? 5 : 8);
  return {
    width: 400,
    height: 240,
    ms: 1,
    padding: [8, 20, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false } },
    scales: {
      x: { range: ({ data }) => spanUpTo(data[0]?.[data[0].length - 1] ?? Date.now()) },
      y: { range: (_plot, _min, max) => [0, Math.max(max * 1.15, 4)] },
    },
    axes: [
      {
        ...AXIS,
        size: 28,
        space: 56,
        incrs: spanMs > 120_000 ? [60_000, 120_000, 300_000] : [15_000, 30_000],
        grid: { show: false },
        values: (_plot, ticks) => ticks.map(timeLabel),
      },
      { ...AXIS, size: 54, space: 44, grid: GRID, values: (_plot, ticks) => ticks.map(compact) },
    ],
    series: [
      {},
      ...series.map(({ hue }) => ({
        stroke: hue,
        fill: fade(hue),
        width: 1.75,
        points: { show: false },
        paths: uPlot.paths.spline?.(),
      })),
    ],
    hooks: { setCursor: [({ cursor }) => onHover(cursor.idx ?? undefined)] },
  };
}

/** Series over time. The legend shows the present values, or those under the pointer. */
export function Chart(props: ChartProps): VNode {
  const { title, series, spanMs, format } = props;
  const container = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const [hovered, setHovered] = useState<number>();
  const times = [...new Set(series.flatMap(({ points }) => [...points.keys()]))].sort((a, b) => a - b);
  const hoveredMs = hovered === undefined ? undefined : times[hovered];

  useLayoutEffect(() => {
    const element = container.current;
    if (!element) return;
    const created = new uPlot(plotOptions(props, setHovered), undefined, element);
    const resizes = new ResizeObserver(() => {
      created.setSize({ width: element.clientWidth, height: element.clientHeight });
    });
    resizes.observe(element);
    plot.current = created;
    return () => {
      resizes.disconnect();
      created.destroy();
    };
  }, [spanMs, series.length]);

  useLayoutEffect(() => {
    plot.current?.setData([times, ...series.map(({ points }) => times.map((ms) => points.get(ms)))]);
  }, [series]);

  return (
    <Card title={title} actions={hoveredMs && <span class="muted">{clockTime(hoveredMs)}</span>}>
      <ul class="legend row">
        {series.map(({ label, hue, current, points }) => (
          <li key={label}>
            <i style={{ background: hue }} />
            {label} <b>{format(hoveredMs ? (points.get(hoveredMs) ?? 0) : current)}</b>
          </li>
        ))}
      </ul>
      <div ref={container} class="plot" role="img" aria-label={`Chart: ${title}`} />
    </Card>
  );
}
