import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { silentLogger } from '../../src/base/logger.ts';
import { otlpProtocolIn } from '../../src/services/telemetry/variables.ts';
import { Client } from '../crash/client.ts';
import { BrokerProcess } from '../support/broker-process.ts';
import { publish, take } from '../support/messages.ts';

const TRACE = '0af7651916cd43dd8448eb211c80319c';
const PARENT = 'b7ad6b7169203331';

test.for([
  [{}, undefined],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'http://127.0.0.1:1' }, 'http/protobuf'],
  [{ OTEL_TRACES_EXPORTER: 'OTLP', OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json' }, 'http/json'],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'http://127.0.0.1:1', OTEL_TRACES_EXPORTER: 'none' }, undefined],
  [{ OTEL_TRACES_EXPORTER: 'otlp', OTEL_SDK_DISABLED: 'true' }, undefined],
  [{ OTEL_TRACES_EXPORTER: 'otlp', OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' }, undefined],
] as const)('%j gives %s', ([environment, protocol]) => {
  expect(otlpProtocolIn(environment, silentLogger)).toBe(protocol);
});

test("a sampled message's trace shows its delay, its wait and its consumer", async () => {
  const spans = [];
  const collector = createServer(async (request, response) => {
    const { resourceSpans } = await json(request);
    spans.push(...resourceSpans.flatMap(({ scopeSpans }) => scopeSpans.flatMap((scope) => scope.spans)));
    response.end('{}');
  }).listen(0, '127.0.0.1');
  await once(collector, 'listening');
  onTestFinished(() => void collector.close());
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.address().port}`,
    OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
  };
  const broker = await BrokerProcess.start({ env });
  onTestFinished(() => broker.dispose());

  const channel = await (await Client.connect(broker.url)).confirmChannel();
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  await channel.assertQueue('work');
  await channel.bindQueue('work', 'later', '');
  for (const traceparent of [`00-${TRACE}-${PARENT}-01`, `00-${TRACE}-${PARENT}-00`, 'nonsense']) {
    publish(channel, 'later', '', 'x', { headers: { traceparent, 'x-delay': 20 } });
  }
  await expect.poll(async () => (await channel.checkQueue('work')).messageCount).toBe(3);
  channel.nack(await take(channel, 'work'));
  for (const _ of [1, 2, 3]) channel.ack(await take(channel, 'work'));
  await channel.checkQueue('work');
  await broker.stop();

  const outcomeOf = ({ attributes }) => attributes.find(({ key }) => key === 'leveret.outcome').value.stringValue;
  expect(spans.map((span) => `${span.name}: ${outcomeOf(span)}`)).toEqual([
    'delay later: released',
    'wait work: delivered',
    'deliver work: requeued',
    'wait work: delivered',
    'deliver work: acked',
  ]);
  for (const span of spans) expect(span).toMatchObject({ traceId: TRACE, parentSpanId: PARENT });
  expect((spans[0].endTimeUnixNano - spans[0].startTimeUnixNano) / 1e6).toBeGreaterThan(19);
});

test('a collector that never answers does not hold up a stop', async () => {
  const collector = createServer().listen(0, '127.0.0.1');
  await once(collector, 'listening');
  onTestFinished(() => void collector.close());
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.address().port}`,
    OTEL_EXPORTER_OTLP_TIMEOUT: '3600000',
    OTEL_BSP_EXPORT_TIMEOUT: '3600000',
  };
  const broker = await BrokerProcess.start({ env });
  onTestFinished(() => broker.dispose());
  const channel = await (await Client.connect(broker.url)).confirmChannel();
  publish(channel, '', 'nowhere', 'x', { headers: { traceparent: `00-${TRACE}-${PARENT}-01` } });
  await channel.waitForConfirms();
  const [exit] = await Promise.all([broker.stop(), once(collector, 'request')]);
  expect(exit.code).toBe(0);
});
