import type { Channel, ConfirmChannel, Message, Options } from 'amqplib';
import type { Ledger } from './ledger.ts';
import { type Connection, type Traffic, whileOpen } from './traffic.ts';

/** An ack has no answer. It counts as stored once its connection has outlived it by this much. */
const ACK_STORED_MS = 30_000;

interface Publish {
  exchange: string;
  key: string;
  body: Buffer;
  options: Options.Publish;
  confirmed: () => void;
  attempts: number;
}

/** Publishes until it has a confirm. On a new connection it starts with the oldest message that has none. */
export class Publisher {
  readonly #unconfirmed = new Set<Publish>();
  #channel: ConfirmChannel | undefined;

  static async start(traffic: Traffic) {
    const publisher = new Publisher();
    await traffic.stayConnected('/', async ({ model }) => {
      publisher.#channel = traffic.watched(await model.createConfirmChannel());
      publisher.#channel.on('nack', () => traffic.check(false, 'a publish was refused'));
      for (const publish of publisher.#unconfirmed) publisher.#send(publish);
    });
    return publisher;
  }

  /** Resolves at the confirm. */
  publish(exchange: string, key: string, { id, body }: { id: string; body: Buffer }, headers?: object) {
    return new Promise<void>((confirmed) => {
      const options = { persistent: true, messageId: id, headers };
      const publish = { exchange, key, body, options, confirmed, attempts: 0 };
      this.#unconfirmed.add(publish);
      this.#send(publish);
    });
  }

  #send(publish: Publish) {
    const options = { ...publish.options, correlationId: String(++publish.attempts) };
    whileOpen(() =>
      this.#channel?.publish(publish.exchange, publish.key, publish.body, options, (error) => {
        if (error) return;
        this.#unconfirmed.delete(publish);
        publish.confirmed();
      }),
    );
  }
}

export interface Delivery {
  readonly id: string;
  /** Tells apart the copies of a message that was published more than once. */
  readonly copy: string;
  readonly message: Message;
  readonly connection: Connection;
  ack(): void;
  nack(requeue: boolean): void;
}

/** Checks each delivery against a ledger. A message that was acknowledged long ago must not come back. */
export class Receiver {
  readonly #traffic: Traffic;
  readonly #ledger: Ledger;
  readonly #acks = new Map<string, { atMs: number; connection: Connection }>();

  constructor(traffic: Traffic, ledger: Ledger) {
    this.#traffic = traffic;
    this.#ledger = ledger;
  }

  /** Consumes through all failures. */
  follow(queue: string, handle: (delivery: Delivery) => void, { vhost = '/', consumers = 1, options = {} } = {}) {
    return this.#traffic.stayConnected(vhost, async (connection) => {
      for (let count = 0; count < consumers; count++) {
        await this.consume(connection, await this.openChannel(connection), queue, handle, options);
      }
    });
  }

  async openChannel({ model }: Connection) {
    const channel = this.#traffic.watched(await model.createChannel());
    await channel.prefetch(100);
    return channel;
  }

  consume(
    connection: Connection,
    channel: Channel,
    queue: string,
    handle: (delivery: Delivery) => void,
    options?: Options.Consume,
  ) {
    const receive = (message: Message | null) => {
      if (message) handle(this.#checked(connection, channel, message));
      else this.#ledger.check(false, `the consumer of ${queue} was cancelled`);
    };
    return channel.consume(queue, receive, options);
  }

  #checked(connection: Connection, channel: Channel, message: Message): Delivery {
    const { messageId: id, correlationId: attempt } = message.properties;
    const copy = `${id}/${attempt}`;
    this.#ledger.arrived(id, message.content);
    const earlier = this.#acks.get(copy);
    const outlivedMs = earlier ? (earlier.connection.closedAtMs ?? Date.now()) - earlier.atMs : 0;
    this.#ledger.check(outlivedMs < ACK_STORED_MS, `${copy} is back, ${outlivedMs} ms after its ack`);
    const ack = () =>
      whileOpen(() => {
        channel.ack(message);
        this.#acks.set(copy, { atMs: Date.now(), connection });
        this.#ledger.finish(id);
      });
    const nack = (requeue: boolean) => whileOpen(() => channel.nack(message, false, requeue));
    return { id, copy, message, connection, ack, nack };
  }
}
