import { Publisher, Receiver } from '../clients.ts';
import { Ledger } from '../ledger.ts';
import type { Flow } from '../traffic.ts';

/** A reader with a stored place gets every offset, and no offset ever names two messages. Retention bounds the size. */
export const stream: Flow = async (traffic) => {
  const ledger = new Ledger(traffic, 'stream', { isOrdered: true, bodyBytes: 1000 });
  const settings = { 'x-queue-type': 'stream', 'x-max-age': '2m' };
  await traffic.declare((channel) => channel.assertQueue('events', { arguments: settings }));

  const copies: string[] = [];
  const start = { 'x-stream-offset': 'first', 'x-stream-automatic-offset-tracking': true };
  await new Receiver(traffic, ledger).follow(
    'events',
    ({ copy, message, ack }) => {
      const offset = message.properties.headers?.['x-stream-offset'];
      ledger.check(offset <= copies.length, `offset ${offset} came before ${copies.length}`);
      copies[offset] ??= copy;
      ledger.check(copies[offset] === copy, `offset ${offset} was ${copies[offset]}, and is ${copy}`);
      ack();
    },
    { options: { consumerTag: 'audit', arguments: start } },
  );

  const publisher = await Publisher.start(traffic);
  traffic.atRate(12, () => publisher.publish('', 'events', ledger.next('event')));
};
