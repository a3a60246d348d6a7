import { IncomingMessage } from 'node:http';

/**
 * A server that listens for upgrades is given every request with an `Upgrade` header that way. With this class of request
 * it gets only those for WebSocket, so that Java's HttpClient, which offers `h2c` each time, is still answered.
 */
export function requestClassFor(takesWebSockets: () => boolean): typeof IncomingMessage {
  return class extends IncomingMessage {
    declare private asksForUpgrade: boolean;

    get upgrade(): boolean {
      if (!this.asksForUpgrade || this.method === 'CONNECT') return this.asksForUpgrade;
      return this.headers.upgrade?.toLowerCase() === 'websocket' && takesWebSockets();
    }

    set upgrade(asks: boolean) {
      this.asksForUpgrade = asks;
    }
  };
}
