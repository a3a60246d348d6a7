/** Tells where a request comes from. Any client can write these headers, so they only ever take trust away. */
import { TLSSocket } from 'node:tls';
import type { PeerInfo } from '../../broker/auth/backend.ts';
import { peerOfRequest } from '../../protocols/transport/http-peer.ts';
import { ApiError } from '../api/errors.ts';
import type { HttpContext } from './context.ts';

export const CONSOLE_HEADER = 'x-leveret-console';

/** Another site cannot add a header to a request, so the cookie counts only beside this one. */
export const isFromConsole = (context: HttpContext): boolean => context.req.header(CONSOLE_HEADER) !== undefined;

export const peerOf = (context: HttpContext): PeerInfo => peerOfRequest(context.env.incoming);

/** Whether the browser speaks HTTPS, to the broker or to a proxy in front of it. */
export function isOverTls({ env, req }: HttpContext): boolean {
  return (
    env.incoming.socket instanceof TLSSocket ||
    /^https:/i.test(req.header('origin') ?? '') ||
    // Of several proxies, the first in the list is the one that the browser spoke to.
    /^https\b/i.test(req.header('x-forwarded-proto') ?? '') ||
    /^([^,]*;)?\s*proto="?https\b/i.test(req.header('forwarded') ?? '')
  );
}

/** A browser adds Basic credentials that it remembers to a form that any site submits. */
export function refuseCrossSite(context: HttpContext): void {
  const { req } = context;
  if (req.method === 'GET' || req.method === 'HEAD' || isFromConsole(context)) return;
  const [site, origin] = [req.header('sec-fetch-site'), req.header('origin')];
  const isOwn = site
    ? site === 'same-origin' || site === 'none'
    : !origin || origin.endsWith(`//${req.header('host')}`);
  if (!isOwn) throw new ApiError(403, 'forbidden', 'A page of another site may not change anything here');
}
