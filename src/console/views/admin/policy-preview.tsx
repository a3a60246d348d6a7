import type { VNode } from 'preact';
import type { PolicyPreview, Table } from '../../lib/api.ts';
import { count } from '../../lib/format.ts';
import { exchangeLabel, say, visible } from '../../lib/names.ts';
import { describeSetting } from '../../lib/settings.ts';
import { Badge } from '../../ui/badge.tsx';
import { Notice } from '../../ui/notice.tsx';
import { missingText } from '../topology/features.tsx';

type Item = PolicyPreview['items'][number];

const settingsText = (settings: Table): string =>
  Object.entries(settings)
    .map(([key, value]) => `${key} ${describeSetting(key, value).shown}`)
    .join(', ');

function fateOf({ applies, policy, policy_after: after, unfit }: Item): string {
  if (applies) return policy === undefined || policy === after ? '' : say`in place of ${policy}`;
  const next = after === undefined ? 'no policy' : visible(after);
  return `${after === policy ? 'keeps' : 'gets'} ${next}${unfit ? `, since ${unfit}` : ''}`;
}

function Change({ item }: { item: Item }): VNode {
  const [gains, loses] = [settingsText(item.gains), settingsText(item.loses)];
  const isDropped = !item.applies && item.policy !== item.policy_after;
  return (
    <li class="row">
      <Badge tone={item.applies ? 'good' : isDropped ? 'danger' : 'warning'}>{visible(exchangeLabel(item.name))}</Badge>
      {item.kind === 'exchange' && <span class="muted">exchange</span>}
      <span class="muted">{fateOf(item)}</span>
      {gains && <span data-tone="good">gains {gains}</span>}
      {loses && <span data-tone="danger">loses {loses}</span>}
    </li>
  );
}

/** What each queue and exchange would gain and lose by a change to a policy. */
export function PolicyChanges({ preview }: { preview: PolicyPreview }): VNode {
  const { items, total_count: total, losing_count: losing, missing_exchanges: missing } = preview;
  return (
    <>
      <p>
        <strong>{total === 1 ? '1 match' : `${count(total)} matches`}</strong>
        {losing > 0 && `, of which ${count(losing)} would lose a setting`}
        {total > items.length && `; ${items.length} are shown`}
      </p>
      {missing.map((name) => (
        <Notice key={name} tone="warning">
          {missingText(name)}
        </Notice>
      ))}
      <ul>
        {items.map((item) => (
          <Change key={`${item.kind} ${item.name}`} item={item} />
        ))}
      </ul>
    </>
  );
}
