import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { SignJWT } from 'jose';

export const TOKEN_LIFETIME_S = 60;
const SCOPE = 'mq.tag:administrator mq.configure:*/* mq.write:*/*/* mq.read:*/*/*';

const newKey = () => ({ kid: randomUUID(), ...generateKeyPairSync('ec', { namedCurve: 'P-256' }) });

/** An OAuth 2 provider on loopback. Every client of the soak logs in with one of its tokens. */
export class Issuer {
  #keys = [newKey()];
  readonly #server = createServer((request, response) => {
    const keys = this.#keys.map(({ kid, publicKey }) => ({ kid, ...publicKey.export({ format: 'jwk' }) }));
    response.end(
      JSON.stringify(request.url === '/keys' ? { keys } : { issuer: this.url, jwks_uri: `${this.url}/keys` }),
    );
  });

  static async start() {
    const issuer = new Issuer();
    await once(issuer.#server.listen(0, '127.0.0.1').unref(), 'listening');
    return issuer;
  }

  get url() {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  /** Signs with a new key from now on. The one before stays valid. */
  rotateKey() {
    this.#keys = [newKey(), this.#keys[0]];
  }

  token(lifetimeS = TOKEN_LIFETIME_S) {
    const [{ kid, privateKey }] = this.#keys;
    const exp = Math.floor(Date.now() / 1000) + lifetimeS;
    return new SignJWT({ iss: this.url, aud: 'mq', sub: 'soak', scope: SCOPE, exp })
      .setProtectedHeader({ alg: 'ES256', kid })
      .sign(privateKey);
  }
}
