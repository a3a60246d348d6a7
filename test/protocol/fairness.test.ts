import { expect, onTestFinished } from 'vitest';
import { launch } from '../../src/server/launch.ts';
import { RawClient } from '../support/raw-client.ts';
import { leveretTest } from '../support/target.ts';
import { headerFrame, methodFrame } from '../support/wire.ts';

const QUEUES = 500;
const MESSAGES = 1000;

const message = (channel = 1) => [
  methodFrame(channel, 'basic.publish', { exchange: 'amq.fanout' }),
  headerFrame(channel, 0),
];
const times = (count: number, frames: (index: number) => Buffer[]) =>
  Array.from({ length: count }, (_, index) => frames(index)).flat();

async function wideFanOut() {
  const server = await launch({ host: '127.0.0.1', port: 0 }, {});
  onTestFinished(() => server.close());
  const [publisher, bystander] = await Promise.all([RawClient.connect(server.url), RawClient.connect(server.url)]);
  onTestFinished(() => {
    publisher.destroy();
    bystander.destroy();
  });
  for (let index = 0; index < QUEUES; index++) {
    await bystander.call(1, 'queue.declare', { queue: `q${index}` });
    await bystander.call(1, 'queue.bind', { queue: `q${index}`, exchange: 'amq.fanout' });
  }

  /** The steps in which the bystander sees the messages arrive. */
  async function steps() {
    const counts = [0];
    while (counts.at(-1) !== MESSAGES) {
      const { messageCount } = await bystander.call(1, 'queue.declare', { queue: 'q0', passive: true });
      counts.push(messageCount as number);
    }
    return counts.slice(1).map((count, index) => count - counts[index]);
  }
  return { broker: server.broker, publisher, steps };
}

leveretTest('other clients are served in the middle of one write that fans out to half a million copies', async () => {
  const { publisher, steps } = await wideFanOut();
  publisher.write(...times(MESSAGES, () => message()));
  expect(Math.max(...(await steps()))).toBeLessThan(MESSAGES / 4);
});

leveretTest('other clients are served between transactions that fan out widely, and never within one', async () => {
  const { publisher, steps } = await wideFanOut();
  await publisher.call(1, 'tx.select');
  publisher.write(...times(MESSAGES / 50, () => [...times(50, () => message()), methodFrame(1, 'tx.commit')]));
  const seen = await steps();
  expect(Math.max(...seen)).toBeLessThan(MESSAGES / 2);
  expect(seen.filter((step) => step % 50 !== 0)).toEqual([]);
});

for (const [what, channels, isTransactional] of [
  ['the publishes of one channel', 1, false],
  ['the publishes of many channels', MESSAGES, false],
  ['transactions', 1, true],
] as const) {
  leveretTest(`other clients are served while ${what} that an alarm has held fan out widely`, async () => {
    const { broker, publisher, steps } = await wideFanOut();
    for (let channel = 2; channel <= channels + 1; channel++) await publisher.call(channel, 'channel.open');
    if (isTransactional) await publisher.call(2, 'tx.select');
    const commit = isTransactional ? [methodFrame(2, 'tx.commit')] : [];
    broker.alarms.raise('test', { resource: 'disk', reason: 'low on disk' });
    publisher.write(...times(MESSAGES, (index) => [...message(2 + (index % channels)), ...commit]));
    publisher.write(methodFrame(1, 'basic.qos'));
    await publisher.expect('basic.qos-ok');

    broker.alarms.clear('test');
    expect(Math.max(...(await steps()))).toBeLessThan(MESSAGES / 4);
  });
}
