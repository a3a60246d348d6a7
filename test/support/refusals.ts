import { expect } from 'vitest';
import { type MethodName, methodNamed } from './wire-methods.ts';

/** What a `channel.close` or `connection.close` from the broker says. */
export interface Refusal {
  scope: 'channel' | 'connection';
  code: number;
  /** The method that failed, by its class and method ids. `none` stands for 0, 0. */
  method: string;
  text: string;
}

const REPLY_NAMES = {
  320: 'CONNECTION_FORCED',
  403: 'ACCESS_REFUSED',
  404: 'NOT_FOUND',
  405: 'RESOURCE_LOCKED',
  406: 'PRECONDITION_FAILED',
  501: 'FRAME_ERROR',
  503: 'COMMAND_INVALID',
  504: 'CHANNEL_ERROR',
  505: 'UNEXPECTED_FRAME',
  506: 'RESOURCE_ERROR',
  530: 'NOT_ALLOWED',
  540: 'NOT_IMPLEMENTED',
} as const;

export function failedMethod(classId: number, methodId: number): string {
  if (classId === 0 && methodId === 0) return 'none';
  return methodNamed(classId, methodId) ?? `${classId}/${methodId}`;
}

/** A detail that ends in `…` gives only how the text starts. With no detail, only the reply's name is checked. */
function expected(scope: Refusal['scope']) {
  return (code: keyof typeof REPLY_NAMES, method: MethodName | 'none', detail = '…'): Refusal => {
    const text = `${REPLY_NAMES[code]} - ${detail}`;
    if (!text.endsWith('…')) return { scope, code, method, text };
    const start = text.slice(0, -1).replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
    return { scope, code, method, text: expect.stringMatching(`^${start}`) };
  };
}

export const channelError = expected('channel');
export const connectionError = expected('connection');

/** How reply texts name things. */
export const theQueue = (name: string): string => `queue '${name}' in vhost '/'`;
export const theExchange = (name: string): string => `exchange '${name}' in vhost '/'`;
