// Gives every option and reads every result, each with its type. It is compiled, and never run.
import { type BrokerOptions, type EmbeddedBroker, type Logger, startBroker } from 'leveret';
import {
  startTestBroker,
  type TestBroker,
  type TestBrokerOptions,
  type TestClock,
  type TestMessage,
  type WaitOptions,
} from 'leveret/testing';

interface Addresses {
  url: string;
  port: number;
  managementUrl: string | undefined;
}

export async function embed(log: (fields: object, message: string) => void): Promise<Addresses> {
  const logger: Logger = { debug: log, info: log, warn: log, error: log };
  const options: BrokerOptions = { host: '::1', port: 0, managementPort: 0, dataDir: 'data', definitions: {}, logger };
  await startBroker();
  await startBroker({ definitions: 'definitions.json', logger: console });
  const broker: EmbeddedBroker = await startBroker(options);
  await (broker.close() satisfies Promise<void>);
  return broker;
}

export async function disturb(): Promise<Addresses> {
  const options: TestBrokerOptions = { port: 0, managementPort: 0, definitions: {} };
  await startTestBroker();
  await startTestBroker({ definitions: 'definitions.json' });
  const broker: TestBroker = await startTestBroker(options);
  const clock: TestClock = broker.clock;
  const steps: Promise<void>[] = [
    clock.advance(clock.now() satisfies number),
    broker.nackNextPublishes(),
    broker.nackNextPublishes(2),
    broker.dropConnections(),
    broker.blockPublishers(),
    broker.unblockPublishers(),
    broker.restart(),
    broker.reset(),
    broker.close(),
  ];
  await Promise.all(steps);
  return broker;
}

export async function look(broker: TestBroker): Promise<TestMessage[]> {
  const options: WaitOptions = { vhost: '/', timeoutMs: 1, match: (message: TestMessage) => message.exchange === '' };
  return [
    await broker.waitForMessage('orders'),
    await broker.waitForMessage('orders', options),
    ...(await broker.messages('orders')),
    ...(await broker.messages('orders', { vhost: '/' })),
  ];
}

export function read({ body, exchange, routingKey, properties }: TestMessage) {
  const { contentType, contentEncoding, correlationId, replyTo, expiration, messageId, type } = properties;
  const { userId, appId, clusterId, deliveryMode, priority, timestamp, headers } = properties;
  return [
    body satisfies Buffer,
    headers satisfies Record<string, unknown> | undefined,
    [exchange, routingKey] satisfies string[],
    [contentType, contentEncoding, correlationId, replyTo, expiration] satisfies (string | undefined)[],
    [messageId, type, userId, appId, clusterId] satisfies (string | undefined)[],
    [deliveryMode, priority, timestamp] satisfies (number | undefined)[],
  ];
}
