import type { Credentials } from '../../broker/auth/backend.ts';
import type { BrokerSettings } from '../../model/broker-settings.ts';
import { certificateName } from './certificate-names.ts';
import { type ClientSocket, isTlsSocket } from './client-socket.ts';

/** What a client without credentials is taken to have given. They are checked like any others. */
export function anonymousCredentials({ anonymousUser, anonymousPassword }: BrokerSettings): Credentials | undefined {
  return anonymousUser === null
    ? undefined
    : { kind: 'password', username: anonymousUser, password: anonymousPassword };
}

/** Undefined for a WebSocket, since a browser presents its certificate for the page of any site. */
export function certificateCredentials(socket: ClientSocket, settings: BrokerSettings): Credentials | undefined {
  const username = isTlsSocket(socket) ? certificateName(socket, settings) : undefined;
  return username === undefined ? undefined : { kind: 'certificate', username };
}
