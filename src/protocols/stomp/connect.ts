// What a CONNECT frame asks for.
import { isIP } from 'node:net';
import type { Credentials } from '../../broker/auth/backend.ts';
import type { Broker } from '../../broker/broker.ts';
import type { StompSettings } from '../../model/protocol-settings.ts';
import type { ClientSocket } from '../transport/client-socket.ts';
import { anonymousCredentials, certificateCredentials } from '../transport/credentials.ts';
import { StompError } from './errors.ts';
import type { StompHeaders, StompVersion } from './frames.ts';
import { invalidHeader } from './headers.ts';

export const VERSIONS: readonly StompVersion[] = ['1.0', '1.1', '1.2'];
const SHORTEST_BEAT_MS = 1000;

/** It is plain JSON, so that it can go to the vhost's owner. An interval of 0 is none. */
export interface ConnectOptions {
  readonly version: StompVersion;
  readonly serverBeatMs: number;
  readonly clientBeatMs: number;
  /** The client has sent no CONNECT, and expects no answer to one. */
  readonly isImplicit: boolean;
}

export function connectOptionsOf(headers: StompHeaders, isImplicit: boolean): ConnectOptions {
  const accepted = (headers.get('accept-version') ?? '1.0').split(',').map((version) => version.trim());
  const version = VERSIONS.findLast((known) => accepted.includes(known));
  if (!version) throw new StompError('Version mismatch', `Supported versions are ${VERSIONS.join(',')}`);
  const beats = headers.get('heart-beat') ?? '0,0';
  const [, client, server] = /^\s*(\d{1,9})\s*,\s*(\d{1,9})\s*$/.exec(beats) ?? [];
  if (client === undefined) throw invalidHeader('heart-beat', 'two numbers of milliseconds', beats);
  const interval = (text: string | undefined): number => Number(text) && Math.max(SHORTEST_BEAT_MS, Number(text));
  return { version, serverBeatMs: interval(server), clientBeatMs: interval(client), isImplicit };
}

export function credentialsOf(
  headers: StompHeaders,
  socket: ClientSocket,
  settings: StompSettings,
  broker: Broker,
): Credentials {
  const [username, password = ''] = [headers.get('login'), headers.get('passcode')];
  if (username !== undefined) return { kind: 'password', username, password };
  const { defaultUser, defaultPassword = '' } = settings;
  const ofDefaultUser: Credentials | undefined =
    defaultUser === undefined
      ? anonymousCredentials(broker.context.settings)
      : { kind: 'password', username: defaultUser, password: defaultPassword };
  // A token needs no user name. Its client must not get the default user's rights in place of the token's.
  const ofPasscode: Credentials = { kind: 'password', username: ofDefaultUser?.username ?? '', password };
  const credentials =
    (settings.useHttpAuth ? socket.upgrade?.credentials : undefined) ??
    (settings.certificateLogin ? certificateCredentials(socket, broker.context.settings) : undefined) ??
    (password === '' ? ofDefaultUser : ofPasscode);
  if (!credentials) throw new StompError('Bad CONNECT', "CONNECT must include a 'login' header");
  return credentials;
}

/** The `host` header names the vhost. Many clients put the broker's address there, which can only mean the default. */
export function vhostOf(headers: StompHeaders, { defaultVhost }: StompSettings, broker: Broker): string {
  const host = headers.get('host') || defaultVhost;
  return (host === 'localhost' || isIP(host) !== 0) && !broker.vhosts.spec(host) ? defaultVhost : host;
}
