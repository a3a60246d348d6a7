import type { VNode } from 'preact';
import { hasTag } from '../../lib/access.ts';
import { visible } from '../../lib/names.ts';
import { None } from '../../ui/cells.tsx';
import { Empty } from '../../ui/notice.tsx';

/** What a client calls its connection. */
export function ClientName({ of }: { of: { user_provided_name?: string | undefined } }): VNode {
  return of.user_provided_name ? <span>{visible(of.user_provided_name)}</span> : <None />;
}

/** An empty list of clients proves nothing to a user who is shown only their own. */
export function NoClients({ title, noun, children }: { title: string; noun: string; children: string }): VNode {
  if (hasTag('monitoring')) return <Empty title={title}>{children}</Empty>;
  return <Empty title={`You have no ${noun}`}>Seeing those of other users needs the monitoring tag.</Empty>;
}
