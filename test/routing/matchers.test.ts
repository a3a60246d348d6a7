import fc from 'fast-check';
import { expect, test } from 'vitest';
import { EMPTY_TABLE, type Field, type FieldTable } from '../../src/codec/field-table.ts';
import { textField } from '../../src/codec/field-values.ts';
import type { RoutingType } from '../../src/model/exchange-settings.ts';
import { Message } from '../../src/model/message.ts';
import type { BindingRule, Matcher } from '../../src/routing/matcher.ts';
import { matcherFor } from '../../src/routing/matchers.ts';

interface Probe {
  key: string;
  headers: FieldTable;
}

const binding = (routingKey: string, given = EMPTY_TABLE, destinationKey = 'queue'): BindingRule => ({
  routingKey,
  arguments: given,
  destinationKey,
});

function matches(matcher: Matcher<BindingRule>, key: string, headers = EMPTY_TABLE): BindingRule[] {
  return [...matcher.match(new Set([key]), Message.from('exchange', key, { headers }, Buffer.alloc(0)))];
}

function matcherWith(type: RoutingType, bindings: BindingRule[]): Matcher<BindingRule> {
  const matcher = matcherFor(type, {});
  for (const each of bindings) matcher.add(each);
  return matcher;
}

/** Adds and removes bindings at random, and compares after each change. */
function agrees(
  type: RoutingType,
  bindings: fc.Arbitrary<BindingRule>,
  probes: fc.Arbitrary<Probe>,
  naive: (rule: BindingRule, probe: Probe) => boolean,
): void {
  const changes = fc.array(fc.oneof(bindings, bindings, fc.nat()), { maxLength: 25, size: 'max' });
  const holds = fc.property(changes, fc.array(probes, { minLength: 5 }), (steps, messages) => {
    const matcher = matcherFor(type, {});
    const bound: BindingRule[] = [];
    for (const step of steps) {
      if (typeof step !== 'number') {
        bound.push(step);
        matcher.add(step);
      } else if (bound.length > 0) {
        matcher.remove(bound.splice(step % bound.length, 1)[0] as BindingRule);
      }
      for (const probe of messages) {
        const found = matches(matcher, probe.key, probe.headers).map((each) => bound.indexOf(each));
        expect(found.sort((a, b) => a - b)).toEqual(bound.flatMap((rule, index) => (naive(rule, probe) ? index : [])));
      }
    }
  });
  fc.assert(holds, { seed: 1, numRuns: 100 });
}

const keys = fc
  .array(fc.constantFrom('a', 'a', 'b', '*', '#', '#', '', 'a*', '__proto__'), { maxLength: 5 })
  .map((words) => words.join('.'));
const keyBindings = keys.map((key) => binding(key));
const keyProbes = keys.map((key) => ({ key, headers: EMPTY_TABLE }));

function topicMatches([first, ...pattern]: string[], words: string[]): boolean {
  if (first === undefined) return words.length === 0;
  if (first === '#') return [...words, 'end'].some((_, skipped) => topicMatches(pattern, words.slice(skipped)));
  return words.length > 0 && (first === '*' || first === words[0]) && topicMatches(pattern, words.slice(1));
}

test('direct matches the equal keys', () => {
  agrees('direct', keyBindings, keyProbes, ({ routingKey }, { key }) => routingKey === key);
});

test('fanout matches everything', () => {
  agrees('fanout', keyBindings, keyProbes, () => true);
});

test('topic matches as backtracking over the words does', () => {
  const wordsOf = (key: string) => (key === '' ? [] : key.split('.'));
  agrees('topic', keyBindings, keyProbes, ({ routingKey }, { key }) => topicMatches(wordsOf(routingKey), wordsOf(key)));
});

// Backtracking would try over 10^12 ways for the first of these, so the test's timeout is the check.
test.for(['#.#.#.#.#.#.#.#.#.x', `${'#.'.repeat(127)}x`, `${'#.a.'.repeat(63)}x`, `${'#.*.'.repeat(63)}x`])(
  'a topic pattern full of # is answered for the longest key (%#)',
  (pattern) => {
    const rule = binding(pattern);
    const matcher = matcherWith('topic', [rule]);
    expect(matches(matcher, `${'a.'.repeat(127)}y`)).toEqual([]);
    expect(matches(matcher, `${'a.'.repeat(127)}x`)).toEqual([rule]);
  },
);

test('headers matches as a comparison of every condition does', () => {
  const values = fc.constantFrom<Field>(
    { type: 'V', value: null },
    { type: 't', value: true },
    { type: 'b', value: 1 },
    { type: 'l', value: 1n },
    { type: 'I', value: 2 },
    ...['1', 'true', 'null', ''].map(textField),
  );
  const tables = fc
    .array(fc.tuple(fc.constantFrom('a', 'b', 'x-a', '__proto__'), values), { maxLength: 4 })
    .map((entries) => new Map(entries));
  const modes = fc.constantFrom(undefined, 'all', 'any', 'all-with-x', 'any-with-x');
  const bindings = fc
    .tuple(tables, modes)
    .map(([table, mode]) => binding('', mode ? new Map(table).set('x-match', textField(mode)) : table));
  const plain = ({ value }: Field) => (typeof value === 'bigint' ? Number(value) : value);

  agrees('headers', bindings, fc.record({ key: keys, headers: tables }), (rule, { headers }) => {
    const mode = String(rule.arguments.get('x-match')?.value ?? 'all');
    const outcomes = [...rule.arguments]
      .filter(([name]) => name !== 'x-match' && (mode.endsWith('with-x') || !name.startsWith('x-')))
      .map(([name, wanted]) => {
        const field = headers.get(name);
        return field !== undefined && (wanted.type === 'V' || plain(wanted) === plain(field));
      });
    return mode.startsWith('all') ? outcomes.every(Boolean) : outcomes.some(Boolean);
  });
});

const shards = ['1', '1', '2', '4'].map((weight, index) => binding(weight, EMPTY_TABLE, `shard-${index}`));

function placements(bindings: BindingRule[]): (BindingRule | undefined)[] {
  const matcher = matcherWith('x-consistent-hash', bindings);
  return Array.from({ length: 8000 }, (_, index) => matches(matcher, `order-${index}`)[0]);
}

test('a consistent hash shares keys out by weight, whatever the order of the bindings', () => {
  const placed = placements(shards);
  const thousands = shards.map((shard) => placed.filter((each) => each === shard).length / 1000);
  for (const [index, count] of thousands.entries())
    expect(Math.abs(count - Number(shards[index]?.routingKey))).toBeLessThan(0.15);
  expect(placements(shards.toReversed())).toEqual(placed);
});

test('a consistent hash places keys as release 0.1.0 did, whose stored queues hold their backlogs', () => {
  const placed = placements(shards).slice(0, 40);
  expect(placed.map((shard) => shards.indexOf(shard as BindingRule)).join('')).toBe(
    '0303323323333320313033233302132332212333',
  );
});

test('a destination that joins a consistent hash takes keys, and moves no others', () => {
  const before = placements(shards.slice(1));
  expect(new Set(placements(shards).filter((shard, index) => shard !== before[index]))).toEqual(new Set([shards[0]]));
});
