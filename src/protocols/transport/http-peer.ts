/** Tells where an HTTP request comes from. Any client can write these headers, so they only ever take trust away. */
import type { IncomingMessage } from 'node:http';
import { type Credentials, isLoopback, type PeerInfo, plainAddress } from '../../broker/auth/backend.ts';

const PROXY_HEADER = /^(forwarded|via|.+-(real|client|connecting)-ip|.+-forwarded-.+|x-envoy-.+)$/;
const LOCAL_HOST = /^(([\w.-]+\.)?localhost\.?|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])(:\d*)?$/i;

/** Takes a host as a URL has it, with or without a port. */
export const isLocalHost = (host: string): boolean => LOCAL_HOST.test(host);

/** Unless it is told otherwise, nginx adds no header and rewrites `Host`, but it speaks HTTP/1.0. */
export const isProxied = ({ headers, httpVersion }: IncomingMessage): boolean =>
  httpVersion === '1.0' || Object.keys(headers).some((name) => PROXY_HEADER.test(name));

/**
 * A loopback address does not prove that the client is on this machine. A local proxy has one, and so has a browser
 * that runs the page of a site whose name was pointed at 127.0.0.1. Both give themselves away in the headers.
 */
export function peerOfRequest(request: IncomingMessage): PeerInfo {
  const host = plainAddress(request.socket.remoteAddress);
  return { host, isLocal: isLoopback(host) && !isProxied(request) && isLocalHost(request.headers.host ?? '') };
}

export function basicCredentialsOf(authorization = ''): (Credentials & { kind: 'password' }) | undefined {
  const decoded = Buffer.from(/^Basic +(\S+)$/i.exec(authorization)?.[1] ?? '', 'base64');
  const colon = decoded.indexOf(':');
  if (colon < 0) return undefined;
  return { kind: 'password', username: decoded.toString('utf8', 0, colon), password: decoded.subarray(colon + 1) };
}
