import type { Link } from '../../services/links/link.ts';

/** By name: what it counts, and how to read it. */
export const LINK_METRICS: Record<string, [help: string, read: (link: Link) => number]> = {
  leveret_link_up: ['1 while a link is connected and not blocked', ({ status }) => Number(status.state === 'running')],
  leveret_link_messages_forwarded_total: ['Messages that a link has moved', ({ status }) => status.forwardedCount],
  leveret_link_messages_pending: ['Messages that a link has read and not had confirmed', (link) => link.pendingCount],
  leveret_link_failures_total: ['Connections of a link that failed', ({ status }) => status.failureCount],
};
