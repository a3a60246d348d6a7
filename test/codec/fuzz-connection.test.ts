import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { ManualClock } from '../../src/base/manual-clock.ts';
import { launch, type RunningServer } from '../../src/server/launch.ts';
import { MemoryEngine } from '../../src/store/kv/memory.ts';
import { Random } from '../model/random.ts';
import { RawClient, type Received } from '../support/raw-client.ts';
import { frame, methodFrame, PROTOCOL_HEADER } from '../support/wire.ts';
import { damaged, FUZZ_ROUNDS, FUZZ_SEED, randomChannel } from './traffic.ts';

const BROKERS_PER_ROUND = 3;
const CONNECTIONS_PER_BROKER = 60;
const CONNECTIONS_PER_RESTART = 20;

/** The damage is to one payload in a whole frame, or to the stream itself. */
function script(random: Random, client: RawClient): Buffer {
  const handshake = [
    client.startOk({ capabilities: ['consumer_cancel_notify'] }),
    methodFrame(0, 'connection.tune-ok', { channelMax: 2047, frameMax: 131_072 }),
    methodFrame(0, 'connection.open', { vhost: '/' }),
  ];
  const frames = [...handshake, ...Array.from({ length: 12 }, (_, index) => randomChannel(random, index + 1)).flat()];
  const at = random.below(frames.length);
  const victim = frames[at] as Buffer;
  if (random.oneIn(2))
    frames[at] = frame(victim.readUInt8(0), victim.readUInt16BE(1), damaged(random, victim.subarray(7, -1)));
  else if (random.oneIn(3)) frames[at] = damaged(random, victim);
  return Buffer.concat([
    PROTOCOL_HEADER,
    ...frames,
    random.oneIn(2) ? methodFrame(0, 'connection.close') : Buffer.alloc(0),
  ]);
}

/** The bystander's round trips show that it is served, and give the other socket its turns. */
async function misbehave(
  random: Random,
  server: RunningServer,
  bystander: RawClient,
): Promise<[RawClient, Received[]]> {
  const client = await RawClient.dial(server.url);
  client.write(script(random, client));
  const received: Received[] = [];
  for (let quietTrips = 0; quietTrips < 3; quietTrips++) {
    await bystander.call(1, 'basic.qos');
    await server.idle();
    if (received.length < received.push(...client.unread())) quietTrips = 0;
  }
  return [client, received];
}

const seeds = Array.from({ length: BROKERS_PER_ROUND * FUZZ_ROUNDS }, (_, index) => FUZZ_SEED + index);

test.for(seeds)(
  'seed %i: nothing that a client sends is a fault of the broker, or ends another connection',
  async (seed) => {
    const random = new Random(seed);
    const faults: unknown[] = [];
    const messageClock = new ManualClock();
    const options = {
      messageClock,
      engine: new MemoryEngine(),
      logger: pino({ level: 'error' }, { write: (line) => faults.push(line) }),
      onFatal: (error: unknown) => faults.push((error as Error).stack),
    };
    const start = () => launch({ host: '127.0.0.1', port: 0, messageCacheBytes: random.pick([1, 2 ** 24]) }, options);
    const answers = new Set<unknown>();
    let server = await start();
    let bystander = await RawClient.connect(server.url);
    let previous: RawClient | undefined;
    const stop = () => {
      for (const client of [bystander, previous]) client?.destroy();
      return server.close();
    };
    onTestFinished(stop);

    for (let count = 1; count <= CONNECTIONS_PER_BROKER; count++) {
      const [client, received] = await misbehave(random, server, bystander);
      for (const { method, replyCode } of received) answers.add(replyCode ?? method);
      messageClock.advance(random.pick([1, 30, 200]));
      // Each connection overlaps with the next, so that one's consumers meet the other's requests.
      previous?.destroy();
      previous = client;
      if (count % CONNECTIONS_PER_RESTART === 0) {
        await stop();
        server = await start();
        bystander = await RawClient.connect(server.url);
      }
      expect(faults, `after connection ${count}`).toEqual([]);
    }
    expect(answers).not.toContain(541);
    expect([...answers]).toEqual(expect.arrayContaining(['queue.declare-ok', 'basic.get-ok', 406, 501]));
  },
);
