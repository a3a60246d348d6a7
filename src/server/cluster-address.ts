import { randomBytes } from 'node:crypto';
import { isIPv6 } from 'node:net';
import { hostname } from 'node:os';
import { type Address, AMQP_PORT, formatAddress, isAllInterfaces } from './config/server-config.ts';
import { OperatorError } from './operator-error.ts';

const HOST_AND_PORT = /^(?:\[(?<literal>[\da-f:.]+)\]|(?<name>[\w.-]+))(?::(?<port>[1-9]\d{0,4}))?$/i;

/** Where the other nodes reach a listener: as advertised, or at its own address, or by this machine's name. */
export function reachableAddress(listener: Address, advertise: string | undefined): Required<Address> {
  if (advertise === undefined) {
    const { host = '::', port } = listener;
    return { host: isAllInterfaces(host) ? hostname() : host, port };
  }
  const { literal, name, port } = HOST_AND_PORT.exec(isIPv6(advertise) ? `[${advertise}]` : advertise)?.groups ?? {};
  const host = literal ?? name;
  if (host === undefined || isAllInterfaces(host) || Number(port) > 65_535) {
    throw new OperatorError(`--advertise takes the host or host:port of this node, not ${JSON.stringify(advertise)}`);
  }
  return { host, port: port === undefined ? listener.port : Number(port) };
}

/** Differs from node to node, and stays the same at a restart unless the port is left to chance. */
export function defaultNodeName({ host, port }: Required<Address>): string {
  if (port === 0) return `leveret-${randomBytes(4).toString('hex')}@${host}`;
  return `leveret@${port === AMQP_PORT ? host : formatAddress({ host, port })}`;
}
