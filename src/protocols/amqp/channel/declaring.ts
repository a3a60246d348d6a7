import type { Client } from '../../../broker/session/client.ts';
import type { BindingRequest } from '../../../broker/topology/bindings.ts';
import { checkNotDefaultExchange } from '../../../broker/topology/declaration-rules.ts';
import { DEFINITION_WORK } from '../../../broker/topology/topology.ts';
import type { Method, MethodFields, MethodName } from '../../../codec/methods.ts';
import { channelError, notFound } from '../../../model/errors.ts';
import { REPLY_QUEUE } from '../../../model/names.ts';

type QueueBinding = Method<'queue.bind' | 'queue.unbind'>;
type ExchangeBinding = Method<'exchange.bind' | 'exchange.unbind'>;

interface Answerer {
  holdUntil(until: Promise<void>, then: () => void): void;
  sendAfter<Name extends MethodName>(until: Promise<void> | undefined, name: Name, fields: MethodFields<Name>): void;
}

/** The methods of the classes `exchange` and `queue`. An `-ok` leaves only when the change is on disk. */
export class Declaring {
  private lastQueueName: string | undefined = undefined;
  private readonly client: Client;
  private readonly channel: Answerer;

  constructor(client: Client, channel: Answerer) {
    this.client = client;
    this.channel = channel;
  }

  /** The empty name stands for the queue last declared on the channel. */
  queueName(given: string): string {
    const name = given || this.lastQueueName;
    if (name === undefined) throw channelError('NOT_FOUND', 'no previously declared queue');
    return name;
  }

  /** Returns false for a method that is none of these. */
  handle(method: Method): boolean {
    const { client } = this;
    const { queues, exchanges, bindings } = client.vhost;
    switch (method.name) {
      case 'exchange.declare':
        checkNotDefaultExchange(method.exchange);
        if (method.passive) exchanges.find(method.exchange);
        else exchanges.declare(client, { ...method, name: method.exchange });
        return this.answer(method, 'exchange.declare-ok', {});
      case 'exchange.delete':
        return this.deleteExchange(method);
      case 'exchange.bind':
        bindings.bind(client, exchangeBinding(method));
        return this.answer(method, 'exchange.bind-ok', {});
      case 'exchange.unbind':
        bindings.unbind(client, exchangeBinding(method));
        return this.answer(method, 'exchange.unbind-ok', {});
      case 'queue.declare':
        return this.answer(method, 'queue.declare-ok', this.declareQueue(method));
      case 'queue.bind':
        bindings.bind(client, this.queueBinding(method));
        return this.answer(method, 'queue.bind-ok', {});
      case 'queue.unbind':
        bindings.unbind(client, this.queueBinding(method));
        return this.answer({ noWait: false }, 'queue.unbind-ok', {});
      case 'queue.purge':
        return this.answer(method, 'queue.purge-ok', {
          messageCount: queues.purge(client, this.queueName(method.queue)),
        });
      case 'queue.delete':
        return this.answer(method, 'queue.delete-ok', {
          messageCount: queues.delete(client, this.queueName(method.queue), method),
        });
      default:
        return false;
    }
  }

  private deleteExchange(method: Method<'exchange.delete'>): true {
    const { client } = this;
    const deleting = client.vhost.exchanges.delete(client, method.exchange, method.ifUnused);
    if (!deleting) return this.answer(method, 'exchange.delete-ok', {});
    this.channel.holdUntil(deleting, () => this.answer(method, 'exchange.delete-ok', {}));
    return true;
  }

  private declareQueue(method: Method<'queue.declare'>): MethodFields<'queue.declare-ok'> {
    const { vhost } = this.client;
    const name = method.queue;
    if (name === REPLY_QUEUE || name.startsWith(`${REPLY_QUEUE}.`)) {
      if (name !== REPLY_QUEUE && !vhost.replies.find(name)) throw notFound('queue', name, vhost.name);
      return { queue: name, messageCount: 0, consumerCount: 1 };
    }
    const queue = method.passive
      ? vhost.queues.find(this.client, name)
      : vhost.queues.declare(this.client, { ...method, name });
    queue.touch();
    this.lastQueueName = queue.name;
    return { queue: queue.name, messageCount: queue.readyCount, consumerCount: queue.consumers.size };
  }

  private queueBinding({ queue, exchange, routingKey, arguments: given }: QueueBinding): BindingRequest {
    const destination = this.queueName(queue);
    const key = queue === '' && routingKey === '' ? destination : routingKey;
    return { source: exchange, destinationKind: 'queue', destination, routingKey: key, arguments: given };
  }

  private answer<Name extends MethodName>(
    request: { readonly noWait: boolean; readonly passive?: boolean },
    name: Name,
    fields: MethodFields<Name>,
  ): true {
    const { throttle, vhost } = this.client;
    if (request.noWait) {
      throttle.afterWrite(DEFINITION_WORK);
    } else {
      throttle.afterWork(DEFINITION_WORK);
      this.channel.sendAfter(request.passive ? undefined : vhost.definitions.saved(), name, fields);
    }
    return true;
  }
}

function exchangeBinding({ source, destination, routingKey, arguments: given }: ExchangeBinding): BindingRequest {
  return { source, destinationKind: 'exchange', destination, routingKey, arguments: given };
}
