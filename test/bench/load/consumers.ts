import type { Connection } from '../client/connection.ts';
import { inBatches, type Run, times } from '../run.ts';

export interface Consuming {
  /** For each consumer; 0 is no limit. Without it, deliveries need no ack. */
  readonly prefetch?: number;
  /** Each connection keeps its latest so many deliveries unacked, until the end. */
  readonly heldUnacked?: number;
  /** Where each consumer starts, if the queues are streams. */
  readonly streamOffset?: string;
}

type ArrivalHandler = (consumer: number, bytes: Buffer, at: number, size: number) => void;

/** Consumer `c` reads queue `c % queues.length` on connection `c % connections.length`, and acks one by one. */
export class Consumers {
  private readonly connections: readonly Connection[];
  private readonly queues: readonly string[];
  private readonly options: Consuming;
  private readonly latestTags: Uint32Array;

  constructor(connections: readonly Connection[], queues: readonly string[], options: Consuming) {
    this.connections = connections;
    this.queues = queues;
    this.options = options;
    this.latestTags = new Uint32Array(connections.length);
  }

  async start(count: number, onArrival: ArrivalHandler): Promise<void> {
    const { prefetch, heldUnacked = 0, streamOffset } = this.options;
    const args = streamOffset === undefined ? undefined : { 'x-stream-offset': streamOffset };
    const autoAck = prefetch === undefined;
    await inBatches(this.connections, async (connection, index) => {
      connection.onMessage = (consumer, tag, bytes, at, size): void => {
        onArrival(consumer, bytes, at, size);
        this.latestTags[index] = tag;
        if (!autoAck && tag > heldUnacked) connection.ack(tag - heldUnacked);
      };
      if (prefetch) await connection.setPrefetch(prefetch);
    });
    const queues = times(count, (consumer) => this.queues[consumer % this.queues.length] as string);
    await inBatches(queues, (queue, consumer) => this.connectionOf(consumer).consume(queue, consumer, autoAck, args));
  }

  /** Acks what was held and checks that nothing is left. The answers come after any late duplicate. */
  async finish(run: Run): Promise<void> {
    for (const [index, connection] of this.connections.entries()) {
      const tag = this.latestTags[index];
      if (tag && this.options.heldUnacked) connection.ack(tag, true);
      connection.socket.flush();
    }
    // A stream keeps what was read.
    await inBatches(this.options.streamOffset ? [] : this.queues, (queue, index) =>
      run.untilNone('messages too many in a queue', () => this.connectionOf(index).declareQueue(queue, 'passive')),
    );
    await inBatches(this.connections, (connection) => connection.close());
  }

  private connectionOf(consumer: number): Connection {
    return this.connections[consumer % this.connections.length] as Connection;
  }
}
