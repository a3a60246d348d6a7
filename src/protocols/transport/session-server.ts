import type { ConnectionInfo } from '../../broker/session/connection-info.ts';
import type { ClientSocket } from './client-socket.ts';
import { ProtocolServer } from './protocol-server.ts';
import type { SessionConnection } from './session-connection.ts';

/** The server of a protocol whose connections are one session each. */
export abstract class SessionServer extends ProtocolServer {
  override accept(socket: ClientSocket): void {
    const connection = this.connectionOn(socket);
    if (this.track(connection)) connection.begin();
    else this.dropAtLimit(connection);
  }

  override adopt(socket: ClientSocket, { handshake = '', ...info }: ConnectionInfo): void {
    const connection = this.connectionOn(socket);
    this.track(connection, true);
    connection.adopt(info, handshake);
  }

  protected abstract connectionOn(socket: ClientSocket): SessionConnection;
}
