import { describe, expect, test } from 'vitest';
import { atLeast, type Outcome, ofFirstTarget } from './figures.ts';
import { toSvg } from './report/chart.ts';
import { toMarkdown } from './report/markdown.ts';
import { summarize } from './report/summary.ts';
import { selectScenarios } from './scenarios/index.ts';
import { parseTarget } from './target.ts';

const rounds = (target: string, ...rates: number[]): Outcome[] =>
  rates.map((value) => ({
    scenario: 'acked',
    target,
    figures: [{ name: 'deliveries/s', value, goal: ofFirstTarget(atLeast(10)) }],
    notes: [],
  }));

describe("the benchmark's report", () => {
  test('a row holds the medians, their ratio and the verdict', () => {
    const table = toMarkdown(summarize([...rounds('old', 90, 100, 130), ...rounds('new', 1000, 1000)]));
    const cells = table
      .split('\n')[2]
      ?.split('|')
      .map((cell) => cell.trim());
    expect(cells?.slice(1, -1)).toEqual(['acked', 'deliveries/s', '100 ±20%', '1,000', '10×', '≥ 10×, met']);
  });

  test('a ratio just below the goal misses it, and a lone target gets no verdict', () => {
    expect(summarize([...rounds('old', 100), ...rounds('new', 999)]).rows[0]?.met).toBe(false);
    expect(summarize(rounds('new', 999)).rows[0]?.met).toBeUndefined();
  });

  test("one failed round voids a target's figures", () => {
    const failure = { scenario: 'acked', target: 'new', figures: [], notes: [], error: 'doubled' };
    const { rows, notes } = summarize([...rounds('old', 100), ...rounds('new', 5000, 5000), failure]);
    expect(rows[0]).toMatchObject({ cells: [{ median: 100 }, 'failed'], met: undefined });
    expect(notes).toEqual(['acked on new: FAILED: doubled']);
  });

  test('the chart shows the ratio, and names as text', () => {
    const svg = toSvg(summarize([...rounds('<old>', 100), ...rounds('new', 1250)]));
    expect(svg).toContain('12.5×');
    expect(svg).not.toContain('<old>');
  });
});

describe("the benchmark's command line", () => {
  test('a target has a name, a URL and options', () => {
    const { url, ...rest } = parseTarget('peer=amqp://user:a=b@127.0.0.1:5673/shop,pid=42,type=quorum');
    expect(url?.pathname).toBe('/shop');
    expect(rest).toEqual({ name: 'peer', pid: 42, queueType: 'quorum' });
  });

  test.each([
    ['amqp://127.0.0.1', 'starts with a name'],
    ['peer=http://127.0.0.1', 'amqp or amqps URL'],
    ['peer=amqp://127.0.0.1,pid=x', 'no number'],
    ['peer=amqp://127.0.0.1,port=1', 'unknown option "port"'],
    ['peer,pid=1', 'needs a URL'],
  ])('the target %s is refused', (text, reason) => {
    expect(() => parseTarget(text)).toThrow(reason);
  });

  test('a scale changes only the sizes that are not given', () => {
    const sizes = selectScenarios('delays, Purge:7,acked', 0.001).map(({ size }) => size);
    expect(sizes).toEqual([5000, 7, undefined]);
  });

  test.each([
    ['nothing', 'no scenario or group'],
    ['acked:5', 'takes no size'],
    ['purge:0', 'whole number'],
  ])('the scenario %s is refused', (list, reason) => {
    expect(() => selectScenarios(list, 1)).toThrow(reason);
  });
});
