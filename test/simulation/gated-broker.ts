// A broker whose disk can be held up and whose power can be cut, at the exact moment that a test chooses.
import { EventEmitter, once } from 'node:events';
import { connect } from 'amqplib';
import { test as base } from 'vitest';
import { ManualClock } from '../../src/base/manual-clock.ts';
import { launch, type RunningServer } from '../../src/server/launch.ts';
import type { Engine } from '../../src/store/kv/engine.ts';
import { MemoryEngine } from '../../src/store/kv/memory.ts';
import { RawClient } from '../support/raw-client.ts';

/** One life's way to the disk. */
class Gate {
  #commitsAllowed = Infinity;
  #isCut = false;
  readonly #events = new EventEmitter();

  /** Lets this many more commits through, and holds up the one after. */
  allow(commitCount: number) {
    this.#commitsAllowed = commitCount;
    this.#events.emit('change');
  }

  cut() {
    this.#isCut = true;
    this.allow(Infinity);
  }

  before(disk: Engine): Engine {
    return {
      location: disk.location,
      keyspaceIds: () => disk.keyspaceIds(),
      close: () => disk.close(),
      keyspace: (id) => ({
        get: (key) => disk.keyspace(id).get(key),
        range: (range) => disk.keyspace(id).range(range),
        keys: (range) => disk.keyspace(id).keys(range),
        commit: async (writes) => {
          while (this.#commitsAllowed === 0) await once(this.#events, 'change');
          if (this.#isCut) throw new Error('the power is off');
          this.#commitsAllowed--;
          await disk.keyspace(id).commit(writes);
        },
      }),
    };
  }
}

class LateClock extends ManualClock {
  /** Time that has passed without the timers noticing, as it does while the event loop is busy. */
  lateMs = 0;

  override now() {
    return super.now() + this.lateMs;
  }
}

export class GatedBroker {
  readonly disk = new MemoryEngine();
  readonly clock = new LateClock();
  gate = new Gate();
  #server: RunningServer | undefined;
  readonly #rawClients: RawClient[] = [];

  get server() {
    return this.#server as RunningServer;
  }

  async channel() {
    const connection = await connect(this.server.url, { noDelay: true });
    return connection.on('error', () => undefined).createConfirmChannel();
  }

  async raw() {
    const client = await RawClient.connect(this.server.url);
    this.#rawClients.push(client);
    return client;
  }

  async start() {
    this.gate = new Gate();
    this.#server = await launch(
      { host: '127.0.0.1', port: 0 },
      { messageClock: this.clock, engine: this.gate.before(this.disk) },
    );
  }

  async stop() {
    this.gate.allow(Infinity);
    for (const client of this.#rawClients.splice(0)) client.destroy();
    await this.server.close();
  }

  /** Stops cleanly, starts again and returns a new channel. */
  async restart() {
    await this.stop();
    await this.start();
    return this.channel();
  }

  /** The same, but nothing more reaches the disk. */
  async crash() {
    this.gate.cut();
    await this.stop().catch(() => undefined);
    await this.start();
    return this.channel();
  }

  /** Empties a queue. */
  async drain(queue: string) {
    await this.server.idle();
    const channel = await this.channel();
    const bodies: string[] = [];
    for (;;) {
      const message = await channel.get(queue, { noAck: true });
      if (!message) return bodies;
      bodies.push(message.content.toString());
    }
  }
}

export const test = base.extend<{ broker: GatedBroker }>({
  broker: async ({ task: _task }, use) => {
    const broker = new GatedBroker();
    await broker.start();
    await use(broker);
    await broker.stop();
  },
});
