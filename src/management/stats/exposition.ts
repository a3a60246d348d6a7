/** Prometheus's text format. */
import type { Broker } from '../../broker/broker.ts';
import { PRODUCT_VERSION, RABBITMQ_VERSION } from '../../model/product.ts';
import type { Histogram } from './histogram.ts';

export type Labels = Readonly<Record<string, string>>;

/** A name that ends in `_total` is a counter. */
export const heading = (name: string, help: string, type = name.endsWith('_total') ? 'counter' : 'gauge'): string =>
  `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n`;

export const quoted = (text: string): string => `"${text.replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n')}"`;

export function sample(name: string, labels: Labels, value: number | undefined): string {
  const pairs = Object.entries(labels).map(([label, text]) => `${label}=${quoted(text)}`);
  return value === undefined ? '' : `${name}${pairs.length > 0 ? `{${pairs}}` : ''} ${value}\n`;
}

export const single = (name: string, help: string, value: number | undefined, labels: Labels = {}): string =>
  heading(name, help) + sample(name, labels, value);

export function histogram(name: string, help: string, counted: Histogram, spell: (bound: number) => string): string {
  const buckets = counted.buckets.map(({ bound, count }) =>
    sample(`${name}_bucket`, { le: bound === Infinity ? '+Inf' : spell(bound) }, count),
  );
  const totals = sample(`${name}_sum`, {}, counted.sum) + sample(`${name}_count`, {}, counted.count);
  return heading(name, help, 'histogram') + buckets.join('') + totals;
}

/** RabbitMQ's dashboards join every series with these, and tell two scrapes of one node apart by the endpoint. */
export function identity({ context, clusterName }: Broker, endpoint: string): string {
  const names = { rabbitmq_node: context.settings.nodeName, rabbitmq_cluster: clusterName };
  const versions = { rabbitmq_version: RABBITMQ_VERSION, leveret_version: PRODUCT_VERSION };
  return (
    single('rabbitmq_identity_info', 'The names of node and cluster', 1, { ...names, rabbitmq_endpoint: endpoint }) +
    single('rabbitmq_build_info', 'Versions', 1, versions)
  );
}
