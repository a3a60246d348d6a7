import { Publisher, Receiver } from '../clients.ts';
import { Ledger, laneOf } from '../ledger.ts';
import type { Connection, Flow } from '../traffic.ts';

const CUSTOMERS = 40;

/** Three consumers share a queue, and fail now and then. Each customer's messages come in order, one at a time. */
export const groups: Flow = async (traffic) => {
  const ledger = new Ledger(traffic, 'groups', { isOrdered: true });
  const settings = { 'x-group-by': 'header:customer', 'x-delayed-retry-min': 300, 'x-delayed-retry-max': 1000 };
  await traffic.declare((channel) => channel.assertQueue('orders', { arguments: settings }));

  const busy = new Map<string, Connection>();
  const settlements: (() => void)[] = [];
  traffic.every(500, () => {
    for (const settle of settlements.splice(0)) settle();
  });
  await new Receiver(traffic, ledger).follow(
    'orders',
    ({ id, connection, ack, nack }) => {
      ledger.check(busy.get(laneOf(id)) !== connection, `${id} came while its group was busy`);
      busy.set(laneOf(id), connection);
      settlements.push(() => {
        busy.delete(laneOf(id));
        if (traffic.random.oneIn(10)) nack(true);
        else ack();
      });
    },
    { consumers: 3 },
  );

  const publisher = await Publisher.start(traffic);
  traffic.atRate(12, () => {
    const customer = `customer${traffic.random.below(CUSTOMERS)}`;
    void publisher.publish('', 'orders', ledger.next(customer), { customer });
  });
};
