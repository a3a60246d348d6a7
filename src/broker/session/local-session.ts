import type { Authorizer } from '../auth/authorizer.ts';
import type { Principal } from '../auth/backend.ts';
import type { Vhost } from '../vhost/vhost.ts';
import { Client, type ClientTransport } from './client.ts';
import { localInfo } from './connection-info.ts';
import type { Session, SessionListener } from './session.ts';

const ignore = (): void => undefined;

const NO_SOCKET: ClientTransport = {
  output: { isFull: false, waitingBytes: 0, sentBytes: 0 },
  receivedBytes: 0,
  isClosing: false,
  pause: ignore,
  resume: ignore,
  blocked: ignore,
  close: ignore,
};

const NO_LISTENER: SessionListener = { confirmed: ignore, returned: ignore, timedOut: ignore };

/** Runs a short piece of work, such as an HTTP request, in a session that no list of connections shows. */
export async function inLocalSession<Result>(
  name: string,
  principal: Principal,
  vhost: Vhost,
  authorizer: Authorizer,
  work: (session: Session) => Promise<Result>,
): Promise<Result> {
  const client = new Client(
    localInfo(name, principal, vhost.name, vhost.clock.wallNow()),
    vhost,
    authorizer,
    NO_SOCKET,
  );
  try {
    return await work(client.openSession(0, NO_LISTENER));
  } finally {
    client.end();
  }
}
