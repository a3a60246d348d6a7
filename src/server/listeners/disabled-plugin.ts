import type { Socket } from 'node:net';
import type { Broker } from '../../broker/broker.ts';
import { closeAll } from '../../broker/node/clients.ts';
import { endsOf } from '../../protocols/transport/client-socket.ts';

/** Closes the clients on these sockets, each in its own protocol. Returns the sockets that have no client yet. */
export function closeClientsOn(broker: Broker, sockets: Iterable<Socket>): Socket[] {
  // The port's number would not do: a proxy's client reports the proxy's, and a forwarded client that of its node.
  const byName = new Map([...sockets].map((socket) => [endsOf(socket).name, socket]));
  const clients = [...broker.clients.all].filter(({ info }) => byName.delete(info.name));
  closeAll(clients, 'the plugin of this port has been disabled');
  return [...byName.values()];
}
