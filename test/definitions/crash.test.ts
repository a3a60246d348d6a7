import { expect, test, vi } from 'vitest';
import { silentLogger } from '../../src/base/logger.ts';
import { ManualClock } from '../../src/base/manual-clock.ts';
import { Broker } from '../../src/broker/broker.ts';
import { readDefinitions } from '../../src/definitions/file.ts';
import { importDefinitions } from '../../src/definitions/import.ts';
import { DEFAULT_SETTINGS } from '../../src/model/broker-settings.ts';
import type { Engine } from '../../src/store/kv/engine.ts';
import { MemoryEngine } from '../../src/store/kv/memory.ts';

const queues = ['/', 'shop'].flatMap((vhost) => Array.from({ length: 600 }, (_, n) => ({ vhost, name: `q${n}` })));
const FILE = readDefinitions({
  users: [{ name: 'ann' }],
  vhosts: [{ name: 'shop' }],
  queues,
  bindings: queues.map(({ vhost, name }) => ({
    vhost,
    source: 'amq.fanout',
    destination: name,
    destination_type: 'queue',
  })),
});

async function start(engine: Engine) {
  const clock = new ManualClock();
  const options = { settings: DEFAULT_SETTINGS, messageClock: clock, networkClock: clock, log: silentLogger };
  const broker = new Broker({ ...options, engine, onFatal: (error) => expect.unreachable(String(error)) });
  await broker.start();
  return broker;
}

/** Imports on a broker whose store takes this many more commits. Returns whether the import was answered. */
async function importUntilCrash(engine: MemoryEngine, commitCount: number) {
  let [commitsLeft, crashed] = [Infinity, false];
  const keyspace = engine.keyspace.bind(engine);
  const spy = vi.spyOn(engine, 'keyspace').mockImplementation((id) => {
    const real = keyspace(id);
    const commit: typeof real.commit = (writes) => {
      crashed ||= commitsLeft-- === 0;
      return crashed ? new Promise(() => undefined) : real.commit(writes);
    };
    return new Proxy(real, { get: (_, name) => (name === 'commit' ? commit : Reflect.get(real, name).bind(real)) });
  });
  const broker = await start(engine);
  commitsLeft = commitCount;
  let answered = false;
  void importDefinitions(broker, FILE, { atOwner: (_vhost, _question, here) => here() }).then(() => {
    answered = true;
  });
  await vi.waitUntil(() => crashed || answered, { interval: 5, timeout: 10_000 });
  spy.mockRestore();
  return answered;
}

const contentsOf = ({ vhosts }: Broker) =>
  vhosts.loaded().map(({ topology }) => [topology.queues.size, topology.exchanges.get('amq.fanout')?.bindings.size]);

test('a crash at any commit of an import leaves nothing of it or all, and it is finished only once', async () => {
  const outcomes: string[] = [];
  for (let commitCount = 0, answered = false; !answered; commitCount++) {
    const engine = new MemoryEngine();
    answered = await importUntilCrash(engine, commitCount);
    const broker = await start(engine);
    const hasUser = broker.users.get('ann') !== undefined;
    expect(contentsOf(broker)).toEqual(
      hasUser
        ? [
            [600, 600],
            [600, 600],
          ]
        : [[0, 0]],
    );
    outcomes.push(answered ? `answered, ${hasUser}` : `crashed, ${hasUser}`);

    const vhost = broker.vhosts.get('/');
    for (const queue of [...(vhost?.topology.queues.values() ?? [])])
      vhost?.topology.removeQueue(queue, undefined, 'request');
    await broker.stop();
    const next = await start(engine);
    expect(next.vhosts.get('/')?.topology.queues.size).toBe(0);
    await next.stop();
  }
  expect([...new Set(outcomes)]).toEqual(['crashed, false', 'crashed, true', 'answered, true']);
});
