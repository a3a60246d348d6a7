import { expect, onTestFinished } from 'vitest';
import { launch } from '../../src/server/launch.ts';
import { RawClient } from '../support/raw-client.ts';
import { leveretTest } from '../support/target.ts';
import { headerFrame, methodFrame } from '../support/wire.ts';

const QUEUES = 500;
const MESSAGES = 1000;

leveretTest('other clients are served in the middle of one write that fans out to half a million copies', async () => {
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

  const message = [methodFrame(1, 'basic.publish', { exchange: 'amq.fanout' }), headerFrame(1, 0)];
  publisher.write(...Array.from({ length: MESSAGES }, () => message).flat());
  const counts = [0];
  while (counts.at(-1) !== MESSAGES) {
    const { messageCount } = await bystander.call(1, 'queue.declare', { queue: 'q0', passive: true });
    counts.push(messageCount as number);
  }

  const longestWait = Math.max(...counts.slice(1).map((count, index) => count - counts[index]));
  expect(longestWait).toBeLessThan(MESSAGES / 4);
});
