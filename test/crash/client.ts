import { type Channel, type ChannelModel, type ConfirmChannel, connect, type Message, type Options } from 'amqplib';
import { Random } from './random.ts';

const CONNECTION_FORCED = 320;
const NOT_FOUND = 404;

/** An id decides its body, so any message can be checked. Some fill a page nearly, and some several. */
export function bodyOf(id: string): Buffer {
  const random = new Random(id);
  const usual = random.below(random.oneIn(4) ? 6000 : 200);
  const rare = random.oneIn(2) ? 15_000 + random.below(1500) : 17_000 + random.below(140_000);
  return Buffer.alloc(random.oneIn(20) ? rare : usual, `${id};`);
}

export const idOf = (message: Message): string => message.properties.correlationId;

export function send(channel: Channel, exchange: string, key: string, id: string, options?: Options.Publish): void {
  channel.publish(exchange, key, bodyOf(id), { persistent: true, correlationId: id, ...options });
}

/** Resolves at the confirm. */
export function publish(channel: ConfirmChannel, exchange: string, key: string, id: string, options?: Options.Publish) {
  return new Promise<void>((resolve, reject) => {
    const properties = { persistent: true, correlationId: id, ...options };
    channel.publish(exchange, key, bodyOf(id), properties, (error) => (error ? reject(error) : resolve()));
  });
}

/** A connection that may be cut at any moment. Any other mishap is one of its `faults`. */
export class Client {
  readonly faults: string[] = [];
  isOpen = true;
  readonly #connection: ChannelModel;

  private constructor(connection: ChannelModel) {
    this.#connection = connection;
    connection.on('error', (error) => {
      if (typeof error.code === 'number' && error.code !== CONNECTION_FORCED) this.faults.push(error.message);
    });
    connection.on('close', () => {
      this.isOpen = false;
    });
  }

  static async connect(url: string): Promise<Client> {
    return new Client(await connect(url, { noDelay: true }));
  }

  async channel(): Promise<Channel> {
    return this.#watched(await this.#connection.createChannel());
  }

  async confirmChannel(): Promise<ConfirmChannel> {
    return this.#watched(await this.#connection.createConfirmChannel());
  }

  async exists(kind: 'checkQueue' | 'checkExchange', name: string): Promise<boolean> {
    const channel = (await this.#connection.createChannel()).on('error', () => {});
    try {
      await channel[kind](name);
    } catch (error) {
      if ((error as { code?: number }).code === NOT_FOUND) return false;
      throw error;
    }
    await channel.close();
    return true;
  }

  check(message: Message): Message {
    if (!message.content.equals(bodyOf(idOf(message)))) this.faults.push(`the body of ${idOf(message)} is damaged`);
    return message;
  }

  async consume(
    channel: Channel,
    queue: string,
    handle: (message: Message) => void,
    options?: Options.Consume,
  ): Promise<void> {
    await channel.consume(queue, (message) => message && this.isOpen && handle(this.check(message)), options);
  }

  /** Takes all that the queue holds now. What arrives later joins the same list. */
  async drain(queue: string): Promise<Message[]> {
    const channel = await this.channel();
    const messages: Message[] = [];
    await this.consume(channel, queue, (message) => messages.push(message), { noAck: true });
    while ((await channel.checkQueue(queue)).messageCount > 0);
    return messages;
  }

  close(): Promise<void> {
    return this.#connection.close();
  }

  #watched<C extends Channel>(channel: C): C {
    return channel.on('error', (error) => this.faults.push(error.message));
  }
}
