import { Publisher, Receiver } from '../clients.ts';
import { Ledger } from '../ledger.ts';
import type { Flow } from '../traffic.ts';

/** One shovel moves messages to another vhost, and a second moves them back over a socket. Their order holds. */
export const shovels: Flow = async (traffic) => {
  const ledger = new Ledger(traffic, 'shovels', { isOrdered: true });
  await traffic.api('PUT', '/vhosts/far');
  await traffic.api('PUT', '/permissions/far/guest', { configure: '.*', write: '.*', read: '.*' });
  await traffic.declare((channel) => Promise.all(['outbound', 'returned'].map((name) => channel.assertQueue(name))));

  const overSockets = (vhost: string) => traffic.deployment.nodes.map((node) => `${node.url}/${vhost}`);
  const shovel = (path: string, value: object) =>
    traffic.api('PUT', `/parameters/shovel/${path}`, { value: { 'reconnect-delay': 1, ...value } });
  await shovel('%2F/out', {
    'src-uri': 'amqp://',
    'src-queue': 'outbound',
    'dest-uri': 'amqp:///far',
    'dest-queue': 'abroad',
  });
  await shovel('far/back', {
    'src-uri': overSockets('far'),
    'src-queue': 'abroad',
    'dest-uri': overSockets('%2F'),
    'dest-queue': 'returned',
  });

  await new Receiver(traffic, ledger).follow('returned', ({ ack }) => ack());
  const publisher = await Publisher.start(traffic);
  traffic.atRate(12, () => publisher.publish('', 'outbound', ledger.next('parcel')));
};
