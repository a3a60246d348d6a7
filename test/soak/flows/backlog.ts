import { setTimeout } from 'node:timers/promises';
import { Publisher, Receiver } from '../clients.ts';
import { Ledger } from '../ledger.ts';
import type { Flow, Traffic } from '../traffic.ts';

/** Empties the queues one after the other, once in `roundMs`, and quickly when publishing has ended. */
function visitInTurn(traffic: Traffic, ledger: Ledger, queues: string[], roundMs: number) {
  const receiver = new Receiver(traffic, ledger);
  let visits = 0;
  let nextVisitMs = Date.now();
  return traffic.stayConnected('/', async (connection) => {
    const channel = await receiver.openChannel(connection);
    const visitAll = async () => {
      for (; ; visits++, nextVisitMs += roundMs / queues.length) {
        await setTimeout(Math.max(10, Math.min(nextVisitMs - Date.now(), traffic.remainingMs)));
        const queue = queues[visits % queues.length];
        const { consumerTag } = await receiver.consume(connection, channel, queue, ({ ack }) => ack());
        while ((await channel.checkQueue(queue)).messageCount > 0) await setTimeout(50);
        await channel.cancel(consumerTag);
      }
    };
    visitAll().catch(() => {});
  });
}

/** Many queues each hold a backlog, so commits go through the journal. */
export const backlog: Flow = async (traffic) => {
  const ledger = new Ledger(traffic, 'backlog', { isOrdered: true, bodyBytes: 1000 });
  const queues = Array.from({ length: 200 }, (_, index) => `tenant${index}`);
  await traffic.declare((channel) => Promise.all(queues.map((queue) => channel.assertQueue(queue))));
  await visitInTurn(traffic, ledger, queues, 120_000);
  const publisher = await Publisher.start(traffic);
  traffic.atRate(80, () => {
    const queue = traffic.random.pick(queues);
    void publisher.publish('', queue, ledger.next(queue));
  });
};

/** Large messages pile up and leave all at once, so the store has space to give back. */
export const surges: Flow = async (traffic) => {
  const ledger = new Ledger(traffic, 'surges', { isOrdered: true, bodyBytes: 100_000 });
  await traffic.declare((channel) => channel.assertQueue('uploads'));
  await visitInTurn(traffic, ledger, ['uploads'], 150_000);
  const publisher = await Publisher.start(traffic);
  traffic.atRate(3, () => publisher.publish('', 'uploads', ledger.next('upload')));
};
