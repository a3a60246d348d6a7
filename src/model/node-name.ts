import { hostname } from 'node:os';

const shortHost = (host: string): string => host.replace(/\.\D.*/, '').toLowerCase();

function partsOf(nodeName: string): { name: string; host: string } {
  const [name = '', host = 'localhost'] = nodeName.split('@');
  return { name, host: host === 'localhost' ? shortHost(hostname()) : shortHost(host) };
}

/** Whether `wanted` means the node `actual`. RabbitMQ's default name stands for Leveret's. */
export function namesNode(wanted: string, actual: string): boolean {
  const [given, node] = [partsOf(wanted), partsOf(actual)];
  return given.host === node.host && (given.name === node.name || (given.name === 'rabbit' && node.name === 'leveret'));
}
