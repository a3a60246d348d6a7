import { type Access, type Caller, OPERATOR } from '../../broker/auth/authorizer.ts';
import { OpenQuestions } from '../../broker/auth/pending-answers.ts';
import type { Client } from '../../broker/session/client.ts';
import type { BindingRequest } from '../../broker/topology/bindings.ts';
import type { Binding } from '../../broker/topology/exchange.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import { EMPTY_TABLE, type Field, type FieldTable } from '../../codec/field-table.ts';
import { booleanField, longField, textField } from '../../codec/field-values.ts';
import type { ResourceKind } from '../../model/errors.ts';
import type { MqttSettings } from '../../model/protocol-settings.ts';
import { QUEUE_SETTINGS, QUEUE_TYPE_ARGUMENT } from '../../model/queue-settings.ts';
import { MAX_DURATION_MS } from '../../model/settings.ts';
import type { Queue } from '../../queue/queue.ts';
import type { MqttSession, TopicSubscription } from './session.ts';
import { dottedKey, exactKey, filterOfExactKey, parseFilter } from './topics.ts';

/** Marks the queue of a shared subscription, which goes with its last member. */
const SHARED_ARGUMENT = 'x-mqtt-shared';

/** RabbitMQ's names, which people's permissions and policies match. QoS 2 shares the queue of QoS 1. */
const ownQueueName = (clientId: string, qos: number): string => `mqtt-subscription-${clientId}qos${Math.min(qos, 1)}`;

export const MAX_CLIENT_ID_BYTES: number = 255 - ownQueueName('', 0).length;

export const queueNameOf = (
  { clientId }: Pick<MqttSession, 'clientId'>,
  { group, filter, qos }: TopicSubscription,
): string => (group === undefined ? ownQueueName(clientId, qos) : `mqtt-subscription-$share/${group}/${filter}/shared`);

/** Keeps a vhost's queues and bindings in step with the subscriptions of its sessions. */
export class SessionQueues {
  /** How many sessions have each shared subscription, by its queue's name. */
  private readonly members = new Map<string, number>();
  private readonly vhost: Vhost;
  private readonly settings: MqttSettings;

  constructor(vhost: Vhost, settings: MqttSettings) {
    this.vhost = vhost;
    this.settings = settings;
  }

  /** Counts the members of shared subscriptions, and deletes the queues of those that a crash has left with none. */
  restore(sessions: Iterable<MqttSession>): void {
    for (const session of sessions)
      for (const each of session.subscriptions.values()) this.countMember(session, each, 1);
    for (const { name, arguments: given } of [...this.vhost.topology.queues.values()]) {
      if (given.has(SHARED_ARGUMENT) && !this.members.has(name)) this.delete(OPERATOR, name);
    }
  }

  /** Adds a subscription, or replaces the one with the same text. */
  subscribe(client: Client, session: MqttSession, text: string, subscription: TopicSubscription): Queue {
    const queue = this.connect(client, session, subscription);
    const old = session.subscriptions.get(text);
    if (!old) this.countMember(session, subscription, 1);
    else if (queueNameOf(session, old) !== queue.name) this.unbind(client, session, old);
    session.subscriptions.set(text, subscription);
    session.changed();
    return queue;
  }

  /** Declares and binds what is missing for a subscription, with the rights that the client has now. */
  connect(client: Client, session: MqttSession, subscription: TopicSubscription): Queue {
    const { vhost, settings } = this;
    const { authorizer } = client;
    const name = queueNameOf(session, subscription);
    authorizer.check('write', 'queue', name);
    authorizer.check('read', 'queue', name);
    authorizer.check('read', 'exchange', settings.exchange);
    // Topic permissions are written for the dotted key, so the binding with the exact one is made in the user's name.
    authorizer.checkTopic('read', settings.exchange, dottedKey(subscription.filter));
    const isShared = subscription.group !== undefined;
    const durable = isShared || session.isStored;
    const request = { name, durable, exclusive: !durable, autoDelete: false };
    const queue = vhost.topology.queues.has(name)
      ? vhost.queues.find(client, name)
      : vhost.queues.declare(client, {
          ...request,
          arguments: durable ? this.durableArguments(isShared) : EMPTY_TABLE,
        });
    vhost.bindings.bind(actingFor(client), this.bindingOf(session, subscription));
    return queue;
  }

  unsubscribe(client: Client, session: MqttSession, text: string): void {
    const subscription = session.subscriptions.get(text) as TopicSubscription;
    session.subscriptions.delete(text);
    session.changed();
    if (subscription.group === undefined) this.unbind(client, session, subscription);
    else this.countMember(session, subscription, -1);
  }

  /** False once an operator has deleted one of its queues, which is the way to end a session by hand. */
  isIntact(session: MqttSession): boolean {
    const { queues } = this.vhost.topology;
    return [...session.subscriptions.values()].every((each) => each.group || queues.has(queueNameOf(session, each)));
  }

  /** Takes up the queues and bindings of a session that was imported from RabbitMQ. Returns whether there were any. */
  adopt(client: Client, session: MqttSession): boolean {
    for (const { binding, subscription } of this.imported(session.clientId)) {
      this.subscribe(client, session, subscription.filter, subscription);
      if (binding.arguments.size > 0) this.vhost.topology.removeBindings([binding], client.authorizer.user);
    }
    return session.subscriptions.size > 0;
  }

  /** The subscriptions that the bindings of a client's queues stand for. */
  imported(clientId: string): { binding: Binding; subscription: TopicSubscription }[] {
    const { topology } = this.vhost;
    return ([0, 1] as const).flatMap((qos) => {
      const queue = topology.queues.get(ownQueueName(clientId, qos));
      return (queue ? [...topology.bindingsTo(queue)] : []).flatMap((binding) => {
        const filter = filterOfExactKey(binding.routingKey);
        if (binding.source.name !== this.settings.exchange || parseFilter(filter)?.filter !== filter) return [];
        return { binding, subscription: { group: undefined, filter, qos } };
      });
    });
  }

  /**
   * Throws `AnswerPending` until all permissions are known that these subscriptions and the client's own queues need. A
   * packet changes several things, so it cannot wait halfway.
   */
  askAhead({ authorizer }: Client, clientId: string, subscriptions: Iterable<TopicSubscription>): void {
    const { exchange } = this.settings;
    const questions = new OpenQuestions();
    const ask = (access: Access, kind: ResourceKind, name: string): unknown =>
      questions.attempt(() => authorizer.allows(access, kind, name));
    for (const name of [ownQueueName(clientId, 0), ownQueueName(clientId, 1)]) {
      if (this.vhost.topology.queues.has(name)) ask('configure', 'queue', name);
    }
    for (const subscription of subscriptions) {
      const name = queueNameOf({ clientId }, subscription);
      for (const access of ['configure', 'write', 'read'] as const) ask(access, 'queue', name);
      ask('read', 'exchange', exchange);
      questions.attempt(() => authorizer.allowsTopic('read', exchange, dottedKey(subscription.filter)));
    }
    questions.throwIfAny();
  }

  removeAll(caller: Caller, session: MqttSession): void {
    for (const subscription of session.subscriptions.values()) this.countMember(session, subscription, -1);
    for (const qos of [0, 1]) this.delete(caller, ownQueueName(session.clientId, qos));
  }

  private countMember(session: MqttSession, subscription: TopicSubscription, change: number): void {
    if (subscription.group === undefined) return;
    const name = queueNameOf(session, subscription);
    const count = (this.members.get(name) ?? 0) + change;
    this.members.set(name, count);
    if (count > 0) return;
    this.members.delete(name);
    this.delete(OPERATOR, name);
  }

  private delete(caller: Caller, name: string): void {
    const queue = this.vhost.topology.queues.get(name);
    if (queue && !queue.owner) this.vhost.queues.delete(caller, name);
  }

  private unbind(client: Client, session: MqttSession, subscription: TopicSubscription): void {
    this.vhost.bindings.unbind(actingFor(client), this.bindingOf(session, subscription));
  }

  private bindingOf(session: MqttSession, subscription: TopicSubscription): BindingRequest {
    const ends = { source: this.settings.exchange, destination: queueNameOf(session, subscription) };
    return { ...ends, destinationKind: 'queue', routingKey: exactKey(subscription.filter), arguments: EMPTY_TABLE };
  }

  /** A session deletes its queues itself. `x-expires` is for a broker on which MQTT has been turned off since. */
  private durableArguments(isShared: boolean): FieldTable {
    const { durableQueueType, maxSessionExpirySeconds } = this.settings;
    const given = new Map<string, Field>([[QUEUE_TYPE_ARGUMENT, textField(durableQueueType)]]);
    const expiresMs = maxSessionExpirySeconds * 1000;
    if (expiresMs > 0 && expiresMs <= MAX_DURATION_MS)
      given.set(QUEUE_SETTINGS.expiresMs.argument, longField(expiresMs));
    if (isShared) given.set(SHARED_ARGUMENT, booleanField(true));
    return given;
  }
}

const actingFor = (client: Client): Caller => ({
  authorizer: { ...OPERATOR.authorizer, user: client.authorizer.user },
  connection: client,
});
