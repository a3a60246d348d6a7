// Any page can open a WebSocket to any address, so the browser's rule about origins protects nothing here.
import type { IncomingMessage } from 'node:http';
import { isLoopback } from '../../broker/auth/backend.ts';
import type { ClientSocket } from '../transport/client-socket.ts';
import { basicCredentialsOf, isLocalHost, isProxied, peerOfRequest } from '../transport/http-peer.ts';

const hostnameOf = (url: string): string | undefined => (URL.canParse(url) ? new URL(url).hostname : undefined);

/** A client that is no browser sends no origin. That of a sandboxed frame, which any site can make, is `null`. */
function isOfAnotherSite(request: IncomingMessage, peerHost: string): boolean {
  const { origin, host } = request.headers;
  if (origin === undefined) return false;
  const site = hostnameOf(origin);
  if (!site) return true;
  if (isLocalHost(site)) return false;
  // A site that has pointed its own name at 127.0.0.1 seems to be the broker's.
  return site !== hostnameOf(`http://${host}`) || (isLoopback(peerHost) && !isProxied(request));
}

/** A browser adds the Basic credentials that it remembers to the request of any page, so another site's has none. */
export function upgradeOf(request: IncomingMessage): NonNullable<ClientSocket['upgrade']> {
  const peer = peerOfRequest(request);
  if (!isOfAnotherSite(request, peer.host))
    return { peer, credentials: basicCredentialsOf(request.headers.authorization) };
  return { peer: { host: peer.host, isLocal: false, isOtherSite: true }, credentials: undefined };
}
