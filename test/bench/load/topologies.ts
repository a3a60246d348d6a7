import type { Envelope, Properties, Table } from '../client/wire.ts';
import { inBatches, type Run, times } from '../run.ts';
import { SEQUENCE } from './messages.ts';

export interface Route extends Envelope {
  /** Where its messages must arrive, as an index into the topology's queues. */
  readonly queue: number;
}

/** The queues to consume from, and the routes that publishers take in turn. */
export interface Topology {
  readonly queues: readonly string[];
  readonly routes: readonly Route[];
  /** Whether every message goes to all queues. */
  readonly fansOut?: boolean;
}

export const toQueues = (queues: readonly string[]): Topology => ({
  queues,
  routes: queues.map((key, queue) => ({ exchange: '', key, queue })),
});

export async function plainQueues(run: Run, count = 1, args?: Table): Promise<Topology> {
  return toQueues(await run.declareQueues(count, args));
}

/** Takes each route with each of the sets of properties. */
export const withProperties = (topology: Topology, variants: readonly Properties[]): Topology => ({
  ...topology,
  routes: variants.flatMap((properties) => topology.routes.map((route) => ({ ...route, properties }))),
});

export async function priorityQueue(run: Run, args?: Table): Promise<Topology> {
  const priorities = times(10, (priority) => ({ priority }));
  return withProperties(await plainQueues(run, 1, { 'x-max-priority': 9, ...args }), priorities);
}

/** Publishes to a queue that nobody reads, and consumes its dead letters. */
export async function deadLettering(run: Run, args?: Table): Promise<Topology> {
  const { queues, exchange } = await boundQueues(run, 'fanout', 1);
  const key = await run.declareQueue({ 'x-dead-letter-exchange': exchange, ...args });
  return { queues, routes: [{ exchange: '', key, queue: 0 }] };
}

interface Binding {
  readonly key?: string;
  readonly args?: Table;
}

/** Binding `b` leads to queue `b % count`. */
async function boundQueues(
  run: Run,
  type: string,
  count: number,
  bindings: readonly Binding[] = times(count, () => ({})),
  exchangeArgs?: Table,
): Promise<{ queues: string[]; exchange: string }> {
  const exchange = await run.declareExchange(type, exchangeArgs);
  const queues = await run.declareQueues(count);
  const control = await run.control();
  await inBatches(bindings, ({ key = '', args }, index) =>
    control.bind(queues[index % count] as string, exchange, key, args),
  );
  return { queues, exchange };
}

export async function fanout(run: Run, count: number): Promise<Topology> {
  const { queues, exchange } = await boundQueues(run, 'fanout', count);
  return { queues, routes: [{ exchange, key: '', queue: 0 }], fansOut: true };
}

export async function delayedExchange(run: Run): Promise<Topology> {
  const { queues, exchange } = await boundQueues(run, 'x-delayed-message', 1, [{}], { 'x-delayed-type': 'direct' });
  return { queues, routes: [{ exchange, key: '', queue: 0 }] };
}

const TOPIC_PATTERNS = ['app.S.eu.created', 'app.S.*.created', 'app.S.#', '*.S.*.*', '#.S.*.created'];

/** 100 queues, and ten keys for each binding. A key matches only the binding that has its second word. */
export async function topic(run: Run, bindingCount: number): Promise<Topology> {
  const queueCount = 100;
  const shapeOf = (binding: number): number => Math.floor(binding / queueCount) % TOPIC_PATTERNS.length;
  const bindings = times(bindingCount, (index) => ({ key: TOPIC_PATTERNS[shapeOf(index)]?.replace('S', `s${index}`) }));
  const { queues, exchange } = await boundQueues(run, 'topic', queueCount, bindings);
  const routes = times(bindingCount * 10, (route) => {
    const binding = route % bindingCount;
    const region = shapeOf(binding) === 0 ? 'eu' : `r${Math.floor(route / bindingCount)}`;
    return { exchange, key: `app.s${binding}.${region}.created`, queue: binding % queueCount };
  });
  return { queues, routes };
}

function usualProperties(tenant: number): Properties {
  const headers = {
    tenant: `tenant-${tenant}`,
    format: 'order',
    traceparent: `00-4bf92f3577b34da6a3ce929d${SEQUENCE}-00f067aa0ba902b7-01`,
    source: 'checkout',
    region: 'eu-west',
    locale: 'en-GB',
    user: 'customer-4711',
    schema: 3,
    attempt: 1,
    items: 12,
  };
  return {
    contentType: 'application/json',
    headers,
    correlationId: `request-${SEQUENCE}`,
    replyTo: 'replies',
    messageId: `order-${SEQUENCE}`,
    timestamp: Math.floor(Date.now() / 1000),
    type: 'order.created',
    appId: 'shop',
  };
}

/** No routing key comes twice, so no cache of routes can help. */
export async function uniqueKeys(run: Run, count: number): Promise<Topology> {
  const bindings = times(count, (tenant) => ({ key: `orders.t${tenant}.*` }));
  const { queues, exchange } = await boundQueues(run, 'topic', count, bindings);
  const routes = times(count, (queue) => ({
    exchange,
    key: `orders.t${queue}.${SEQUENCE}`,
    properties: usualProperties(queue),
    queue,
  }));
  return { queues, routes };
}

export async function headersExchange(run: Run, count: number): Promise<Topology> {
  const bindings = times(count, (index) => ({
    args: { 'x-match': 'all', tenant: `tenant-${index}`, format: 'order' },
  }));
  const { queues, exchange } = await boundQueues(run, 'headers', count, bindings);
  return {
    queues,
    routes: times(count, (queue) => ({ exchange, key: '', properties: usualProperties(queue), queue })),
  };
}
