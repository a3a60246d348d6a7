import type { Options } from 'amqplib';
import type { Target } from '../support/target.ts';

/** A delayed exchange that routes like a direct one, and a queue that is bound to it with the key `key`. */
export async function delayedExchange(broker: Target, args?: object): Promise<{ exchange: string; queue: string }> {
  const exchange = await broker.exchange('x-delayed-message', { arguments: { 'x-delayed-type': 'direct', ...args } });
  return { exchange, queue: await broker.boundQueue(exchange, 'key') };
}

export function after(delayMs: unknown, options?: Options.Publish): Options.Publish {
  return { ...options, headers: { 'x-delay': delayMs, ...options?.headers } };
}
