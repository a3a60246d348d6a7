import type { Broker } from '../broker/broker.ts';
import type { Drop } from '../broker/router/drops.ts';
import type { Vhost } from '../broker/vhost/vhost.ts';
import type { Arrival, Wanted } from './arrivals.ts';

const LINES_PER_LIST = 10;
const PREVIEW_BYTES = 60;

/** Says, line by line, where messages went when the one that a test wanted did not come. */
export function explainMissingMessage(broker: Broker, recent: readonly Arrival[], wanted: Wanted): string[] {
  const vhost = broker.vhosts.get(wanted.vhost);
  if (!vhost) return [`There is no vhost '${wanted.vhost}'.`];
  const entered = recent.slice(-LINES_PER_LIST).map((arrival) => describeArrival(arrival, wanted));
  const { returnedUnroutable } = vhost.traffic;
  const lines = [
    ...list('The latest messages went to:', entered),
    ...list('Dropped:', vhost.drops.recent().map(describeDrop)),
    ...list('Delayed until the clock is advanced:', describeDelays(vhost)),
    ...list('Waiting for a retry until the clock is advanced:', describeRetries(vhost)),
    ...list('Held back:', describeHeldBack(vhost)),
    ...(returnedUnroutable > 0 ? [`Returned to their publishers as unroutable: ${returnedUnroutable}.`] : []),
    ...(broker.alarms.first ? ['Publishers are blocked.'] : []),
  ];
  if (lines.length === 0) lines.push('No message has entered any queue.');
  return vhost.topology.queues.has(wanted.queue) ? lines : ['There is no such queue.', ...lines];
}

function list(title: string, items: readonly string[]): string[] {
  return items.length === 0 ? [] : [title, ...items.slice(0, LINES_PER_LIST).map((item) => `  ${item}`)];
}

function describeAddress({ exchange, routingKey }: { exchange: string; routingKey: string }): string {
  return `${exchange === '' ? 'the default exchange' : `exchange '${exchange}'`} with key '${routingKey}'`;
}

function describeArrival({ vhost, queue, message, claimed }: Arrival, wanted: Wanted): string {
  const place = vhost === wanted.vhost ? `queue '${queue}'` : `queue '${queue}' in vhost '${vhost}'`;
  const body = JSON.stringify(message.body.toString('utf8', 0, PREVIEW_BYTES));
  const line = `${place}, from ${describeAddress(message)}: ${body}${message.bodySize > PREVIEW_BYTES ? '...' : ''}`;
  if (vhost !== wanted.vhost || queue !== wanted.queue) return line;
  return `${line} (${claimed ? 'given to an earlier wait' : 'did not match'})`;
}

function describeDrop(drop: Drop): string {
  const place = drop.queue === undefined ? '' : ` at queue '${drop.queue}'`;
  return `${drop.count} from ${describeAddress(drop)}${place}: ${drop.reason.replaceAll('_', ' ')}`;
}

function describeDelays({ topology }: Vhost): string[] {
  return [...topology.exchanges.values()].flatMap(({ name, heldCount }) =>
    heldCount ? [`${heldCount} in exchange '${name}'`] : [],
  );
}

function describeRetries({ topology }: Vhost): string[] {
  const queues = [...topology.queues.values()].filter((queue) => queue.stats().waiting > 0);
  return queues.map((queue) => `${queue.stats().waiting} in queue '${queue.name}'`);
}

function describeHeldBack({ topology }: Vhost): string[] {
  return [...topology.queues.values()].flatMap(({ name, readyCount, state = 'running' }) =>
    state === 'running' ? [] : [`${readyCount} in queue '${name}', which is ${state}`],
  );
}
