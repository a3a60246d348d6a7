import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { fileWith } from '../support/folders.ts';
import { send, take } from '../support/messages.ts';
import { isInstalled } from '../support/programs.ts';
import { basic, test } from './support.ts';

const withPromtool = test.skipIf(!isInstalled('promtool'));
const { panels } = JSON.parse(readFileSync('monitoring/dashboard.json', 'utf8'));
const queries: string[] = panels.flatMap(({ targets }) => targets.map(({ expr }) => expr));
const scrape = async (api) =>
  (await fetch(`${api.server.managementUrl}/metrics`, { headers: { authorization: basic('guest') } })).text();

withPromtool('the alerts fire when they should, and not for routine (needs promtool)', () => {
  expect(String(execFileSync('promtool', ['test', 'rules', 'test/management/alerts.test.yaml']))).toContain('SUCCESS');
});

withPromtool("the dashboard's queries parse (needs promtool)", () => {
  const rules = queries.map((expr, index) => ({
    record: `q${index}`,
    expr: expr.replaceAll('$__rate_interval', '1m'),
  }));
  const file = fileWith(JSON.stringify({ groups: [{ name: 'dashboard', rules }] }));
  expect(String(execFileSync('promtool', ['check', 'rules', file]))).toContain(`${queries.length} rules`);
});

test('the alerts and the dashboard use only metrics that the broker has', async ({ api }) => {
  const text = readFileSync('monitoring/alerts.yaml', 'utf8') + queries.join(' ');
  const metrics = await scrape(api);
  const used = [...new Set(text.match(/\b(leveret|rabbitmq)_\w+/g))].map((name) => name.replace(/_bucket$/, ''));
  expect(used.filter((name) => !metrics.includes(`# TYPE ${name} `))).toEqual([]);
});

test("a queue shows its oldest unacked delivery's age, and counts what left it", async ({ api, channel }) => {
  await channel.assertQueue('work', { deadLetterExchange: 'amq.fanout' });
  send(channel, 'work', ['hung', 'rejected', 'acked']);
  await take(channel, 'work');
  await api.advance('messageClock', 7000);
  channel.reject(await take(channel, 'work'), false);
  channel.nack(await take(channel, 'work'));
  channel.ack(await take(channel, 'work'));
  await channel.checkQueue('work');
  expect(await api.get('/queues/%2F/work')).toMatchObject({
    oldest_unacked_age_ms: 7000,
    messages_dead_lettered: 1,
    messages_dropped: 1,
  });
  const metrics = await scrape(api);
  for (const [name, value] of [
    ['leveret_queue_oldest_unacked_age_seconds', 7],
    ['rabbitmq_queue_messages_acked_total', 1],
    ['rabbitmq_queue_messages_redelivered_total', 1],
    ['leveret_queue_messages_dead_lettered_total', 1],
    ['leveret_queue_messages_dropped_total', 1],
  ]) {
    expect(metrics).toContain(`${name}{vhost="/",queue="work"} ${value}\n`);
  }
});
