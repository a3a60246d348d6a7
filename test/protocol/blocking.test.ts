// Who hears of an alarm. Clients act on `connection.blocked`, so an idle client must not get one.
import { expect, onTestFinished } from 'vitest';
import { ManualClock } from '../../src/base/manual-clock.ts';
import { launch } from '../../src/server/launch.ts';
import { RawClient } from '../support/raw-client.ts';
import { leveretTest } from '../support/target.ts';

const HEARTBEAT_SECONDS = 1;

/** A client that published once before any alarm, and has taken that message without acknowledging it. */
async function formerPublisher() {
  const networkClock = new ManualClock();
  const server = await launch({ host: '127.0.0.1', port: 0 }, { networkClock });
  onTestFinished(() => server.close());
  const connect = async (heartbeat: number) => {
    const client = await RawClient.connect(server.url, { capabilities: ['connection.blocked'], tuneOk: { heartbeat } });
    onTestFinished(() => client.destroy());
    return client;
  };
  const client = await connect(HEARTBEAT_SECONDS);
  await client.call(1, 'queue.declare', { queue: 'work' });
  client.publish(1, { routingKey: 'work' }, 'job');
  client.send(1, 'basic.get', { queue: 'work' });
  await client.expect('basic.get-ok');
  const setLowMemory = (isLow: boolean) => server.broker.resources.setMemoryLimit({ bytes: isLow ? 1 : 2 ** 50 });
  return { client, connect, networkClock, setLowMemory };
}

leveretTest('only a publish during an alarm blocks a connection, alarm after alarm', async () => {
  const { client, setLowMemory } = await formerPublisher();
  for (const messageCount of [0, 1]) {
    setLowMemory(true);
    client.send(1, 'queue.declare', { queue: 'work', passive: true });
    expect(await client.expect('queue.declare-ok')).toMatchObject({ messageCount });

    client.publish(1, { routingKey: 'work' }, 'late');
    expect(await client.expect('connection.blocked')).toMatchObject({ reason: 'low on memory' });
    setLowMemory(false);
    await client.expect('connection.unblocked');
  }
});

leveretTest('a consumer that once published and dies during an alarm gives its deliveries back', async () => {
  const { connect, networkClock, setLowMemory } = await formerPublisher();
  const survivor = await connect(0);
  setLowMemory(true);
  networkClock.advance(HEARTBEAT_SECONDS * 10_000);
  const ready = async () => (await survivor.call(1, 'queue.declare', { queue: 'work', passive: true })).messageCount;
  await expect.poll(ready).toBe(1);
});
