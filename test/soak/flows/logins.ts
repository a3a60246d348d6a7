import type { Flow } from '../traffic.ts';

/** Short connections with temporary queues come and go, keys rotate, and the API is watched. An expired token opens nothing. */
export const logins: Flow = async (traffic) => {
  const counts = { logins: 0, refusals: 0, requests: 0 };
  // These fail while a node is down, so only a wrong answer is a fault.
  const sometimes = (periodMs: number, action: () => Promise<unknown>) =>
    traffic.every(periodMs, () => action().catch(() => {}));

  sometimes(2000, async () => {
    await traffic.declare(async (channel) => {
      const { queue } = await channel.assertQueue('', { exclusive: true });
      await channel.bindQueue(queue, 'amq.topic', `visitor.${counts.logins}`);
    });
    counts.logins++;
  });
  sometimes(10_000, async () => {
    const outcome = await traffic.connect('/', await traffic.issuer.token(-10)).catch((error: Error) => error);
    traffic.check(outcome instanceof Error, 'logins: an expired token was accepted');
    if (/ACCESS.REFUSED/.test(String(outcome))) counts.refusals++;
  });
  sometimes(10_000, async () => {
    await traffic.api('GET', traffic.random.pick(['/overview', '/queues', '/connections', '/shovels']));
    counts.requests++;
  });
  traffic.every(120_000, () => traffic.issuer.rotateKey());

  traffic.accounts.push({
    name: 'logins',
    summary: () => `${counts.logins} logins, ${counts.refusals} refusals, ${counts.requests} requests`,
    missing: () => Object.entries(counts).flatMap(([name, count]) => (count === 0 ? [name] : [])),
  });
};
