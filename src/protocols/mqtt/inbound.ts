import type { IPublishPacket } from 'mqtt-packet';
import { AWAITS_COMMIT, NO_ROUTE, type Outcome, REFUSED } from '../../broker/router/outcome.ts';
import type { ConnectionParts } from './connection-parts.ts';
import { TopicAddress } from './messages.ts';
import { answerOf, PUBACK, PUBCOMP, PUBREC } from './packet-writer.ts';
import { publishPacket } from './publishing.ts';
import { MqttError, REASON, reasonOf } from './reasons.ts';

export const MAX_TOPIC_ALIASES = 16;

/** A client's publishes and their answers. */
export class Inbound {
  private lastAddress: TopicAddress | undefined = undefined;
  private aliases: TopicAddress[] | undefined = undefined;
  private hasLoggedDrop = false;
  private readonly parts: ConnectionParts;

  constructor(parts: ConnectionParts) {
    this.parts = parts;
  }

  /** With `hasNoLocal` the message is marked with its publisher. There is a promise if the next packet has to wait. */
  publish(packet: IPublishPacket, hasNoLocal: boolean): Promise<void> | undefined {
    const { session, state, sessions } = this.parts;
    const { qos, messageId = 0 } = packet;
    const address = this.addressOf(packet);
    if (qos === 2 && state.exactlyOnce.received.has(messageId)) {
      this.parts.answer(answerOf(PUBREC, messageId), true);
      return undefined;
    }
    const publisher = hasNoLocal ? state.clientId : undefined;
    let outcome: Outcome | Promise<Outcome>;
    try {
      outcome = publishPacket(session, sessions.retained, address, packet, publisher);
    } catch (error) {
      if (sessions.settings.closesOnRefusal || reasonOf(error as Error) !== 'notAuthorized') throw error;
      this.dropForbidden(packet, error as Error);
      return undefined;
    }
    if (typeof outcome !== 'number') return this.answerLater(packet, outcome);
    if (qos > 0) this.answer(packet, outcome);
    return undefined;
  }

  /** The PUBCOMP waits for the disk, or after a crash a new message with the same identifier would pass for a repeat. */
  release(packetId: number): void {
    const { state } = this.parts;
    const wasKnown = state.exactlyOnce.received.delete(packetId);
    if (wasKnown) state.changed();
    this.parts.answer(answerOf(PUBCOMP, packetId, wasKnown ? 0 : REASON.packetIdNotFound), state.isStored);
  }

  /** Before version 5 the answer cannot say so, and the log is the only place that tells of the drop. */
  private dropForbidden({ qos, messageId = 0 }: IPublishPacket, { message: cause }: Error): void {
    const { info, vhost } = this.parts.session;
    if (!this.hasLoggedDrop) vhost.context.log.warn({ connection: info.name, cause }, 'Dropping forbidden publishes');
    this.hasLoggedDrop = true;
    if (qos > 0) this.parts.answer(answerOf(qos === 1 ? PUBACK : PUBREC, messageId, REASON.notAuthorized), false);
  }

  private async answerLater(packet: IPublishPacket, outcome: Promise<Outcome>): Promise<void> {
    const settled = await outcome;
    if (packet.qos > 0 && this.parts.session.isOpen) this.answer(packet, settled);
  }

  private answer({ qos, messageId = 0 }: IPublishPacket, outcome: Outcome): void {
    const { parts } = this;
    const { session, state } = parts;
    const type = qos === 1 ? PUBACK : PUBREC;
    if (outcome & REFUSED) {
      // Before version 5 a refusal cannot be told. The client sends the message again on its next connection.
      if (parts.writer.version === 5) parts.answer(answerOf(type, messageId, REASON.implementationSpecific), false);
      return;
    }
    if (qos === 2) {
      state.exactlyOnce.received.add(messageId);
      state.changed();
    }
    session.traffic.confirmed++;
    session.vhost.traffic.confirmed++;
    const awaitsCommit = (outcome & AWAITS_COMMIT) !== 0 || (qos === 2 && state.isStored);
    parts.answer(answerOf(type, messageId, outcome & NO_ROUTE ? REASON.noMatchingSubscribers : 0), awaitsCommit);
  }

  private addressOf({ topic, properties }: IPublishPacket): TopicAddress {
    const alias = properties?.topicAlias;
    if (properties?.subscriptionIdentifier !== undefined) {
      throw new MqttError('protocolError', "a client's PUBLISH has a subscription identifier");
    }
    if (alias === undefined) return this.addressOfTopic(topic);
    if (alias < 1 || alias > MAX_TOPIC_ALIASES) {
      throw new MqttError('invalidTopicAlias', `a topic alias is from 1 to ${MAX_TOPIC_ALIASES}, not ${alias}`);
    }
    this.aliases ??= [];
    const address = topic === '' ? this.aliases[alias] : this.addressOfTopic(topic);
    if (!address) throw new MqttError('protocolError', `the topic alias ${alias} stands for no topic`);
    this.aliases[alias] = address;
    return address;
  }

  private addressOfTopic(topic: string): TopicAddress {
    if (this.lastAddress?.topic !== topic)
      this.lastAddress = new TopicAddress(this.parts.sessions.settings.exchange, topic);
    return this.lastAddress;
  }
}
