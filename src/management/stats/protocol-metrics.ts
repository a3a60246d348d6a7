/** RabbitMQ's global counters, which have a series for each protocol. */
import type { Broker } from '../../broker/broker.ts';
import { heading, sample } from './exposition.ts';
import { AMQP, type NodeCounters, protocolOf, type SessionCounter } from './node-counters.ts';

type Read = (count: (name: SessionCounter) => number) => number;

const sumOf =
  (...names: SessionCounter[]): Read =>
  (count) =>
    names.reduce((sum, name) => sum + count(name), 0);

const MESSAGES: Record<string, [help: string, read: Read]> = {
  received: ['Messages published', sumOf('published')],
  received_confirm: ['Messages published that ask for a confirm', sumOf('confirmed', 'unconfirmed')],
  confirmed: ['Messages confirmed', sumOf('confirmed')],
  routed: [
    'Published messages that found a route',
    (count) => count('published') - count('droppedUnroutable') - count('returnedUnroutable'),
  ],
  unroutable_dropped: ['Unroutable and dropped', sumOf('droppedUnroutable')],
  unroutable_returned: ['Unroutable and returned', sumOf('returnedUnroutable')],
  delivered: ['Messages delivered', sumOf('delivered', 'deliveredNoAck', 'got', 'gotNoAck')],
  delivered_consume_manual_ack: ['Consumed, to be acked', sumOf('delivered')],
  delivered_consume_auto_ack: ['Consumed without ack', sumOf('deliveredNoAck')],
  delivered_get_manual_ack: ['Fetched, to be acked', sumOf('got')],
  delivered_get_auto_ack: ['Fetched without ack', sumOf('gotNoAck')],
  get_empty: ['Fetches from an empty queue', sumOf('gotEmpty')],
  redelivered: ['Messages delivered again', sumOf('redelivered')],
  acknowledged: ['Messages acknowledged', sumOf('acked')],
};

function gaugeLines({ clients }: Broker): string {
  const open = new Map([[AMQP, { consumers: 0, publishers: 0 }]]);
  for (const { info, sessions } of clients.all) {
    const counts = open.get(protocolOf(info)) ?? { consumers: 0, publishers: 0 };
    open.set(protocolOf(info), counts);
    for (const { subscriptions, traffic } of sessions.values()) {
      counts.consumers += subscriptions.size;
      counts.publishers += Math.sign(traffic.published);
    }
  }
  const lines = (field: 'consumers' | 'publishers', help: string): string =>
    heading(`rabbitmq_global_${field}`, help) +
    [...open].map(([protocol, counts]) => sample(`rabbitmq_global_${field}`, { protocol }, counts[field])).join('');
  return lines('consumers', 'Consumers') + lines('publishers', 'Open channels that have published');
}

export function* protocolLines(broker: Broker, counters: NodeCounters): Generator<string> {
  const totals = [...counters.byProtocol()];
  yield gaugeLines(broker);
  for (const [kind, [help, read]] of Object.entries(MESSAGES)) {
    const name = `rabbitmq_global_messages_${kind}_total`;
    yield heading(name, help);
    for (const [protocol, counts] of totals)
      yield sample(
        name,
        { protocol },
        read((counter) => counts[counter]),
      );
  }
}
