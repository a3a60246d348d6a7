import { Publisher, Receiver } from '../clients.ts';
import { Ledger, laneOf } from '../ledger.ts';
import { CLOCK_ERROR_MS, type Connection, type Flow } from '../traffic.ts';

const RETRY_MS = 1000;

/** Every message ends as a dead letter, for the reason that its lane names. No retry comes before its time. */
export const retries: Flow = async (traffic) => {
  const ledger = new Ledger(traffic, 'retries and dead letters');
  await traffic.declare(async (channel) => {
    const deadLettering = { deadLetterExchange: '', deadLetterRoutingKey: 'failed' };
    const settings = { 'x-queue-type': 'quorum', 'x-delayed-retry-min': RETRY_MS, 'x-delivery-limit': 2 };
    await channel.assertQueue('failed');
    await channel.assertQueue('jobs', { ...deadLettering, arguments: settings });
    await channel.assertQueue('expiring', { ...deadLettering, messageTtl: 5000 });
  });

  const receiver = new Receiver(traffic, ledger);
  const nacks = new Map<string, { atMs: number; connection: Connection }>();
  await receiver.follow('jobs', ({ id, copy, connection, nack }) => {
    const last = nacks.get(copy);
    const waitedMs = last?.connection === connection ? Date.now() - last.atMs : RETRY_MS;
    ledger.check(waitedMs >= RETRY_MS - CLOCK_ERROR_MS, `${copy} was retried after ${waitedMs} ms`);
    nacks.set(copy, { atMs: Date.now(), connection });
    nack(laneOf(id) === 'delivery_limit');
  });
  await receiver.follow('failed', ({ id, copy, message, ack }) => {
    const reason = message.properties.headers?.['x-first-death-reason'];
    // Lost connections use up deliveries too.
    const isPossible = reason === laneOf(id) || (reason === 'delivery_limit' && laneOf(id) === 'rejected');
    ledger.check(isPossible, `${id} died as ${reason}`);
    nacks.delete(copy);
    ack();
  });

  const publisher = await Publisher.start(traffic);
  traffic.atRate(8, () => {
    const reason = traffic.random.pick(['delivery_limit', 'rejected', 'expired']);
    void publisher.publish('', reason === 'expired' ? 'expiring' : 'jobs', ledger.next(reason));
  });
};
