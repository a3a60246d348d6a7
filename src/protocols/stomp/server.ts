import type { Broker } from '../../broker/broker.ts';
import type { Forwarder } from '../../broker/session/connection-info.ts';
import type { StompSettings } from '../../model/protocol-settings.ts';
import type { ClientSocket } from '../transport/client-socket.ts';
import { SessionServer } from '../transport/session-server.ts';
import { StompConnection, type StompHost } from './connection.ts';

/** Speaks STOMP on the sockets that it is given. */
export class StompServer extends SessionServer implements StompHost {
  readonly settings: StompSettings;

  constructor(broker: Broker, forwarder: Forwarder<ClientSocket> | undefined, settings: StompSettings) {
    super(broker, forwarder);
    this.settings = settings;
  }

  protected override connectionOn(socket: ClientSocket): StompConnection {
    return new StompConnection(socket, this);
  }
}
