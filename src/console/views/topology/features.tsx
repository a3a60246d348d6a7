import type { VNode } from 'preact';
import type { EffectiveSetting, Exchange, Queue } from '../../lib/api.ts';
import { BADGED_KEYS, describeSetting } from '../../lib/settings.ts';
import { Badge } from '../../ui/badge.tsx';
import { Key } from '../../ui/cells.tsx';
import { Card } from '../../ui/layout.tsx';
import { Empty } from '../../ui/notice.tsx';
import { Table } from '../../ui/table.tsx';

type Declared = Queue | Exchange;

const FLAGS = [
  ['durable', 'D', 'Durable: it survives a restart.'],
  ['auto_delete', 'AD', 'Auto-delete: it goes when its last consumer or binding does.'],
  ['exclusive', 'Excl', 'Exclusive: it belongs to one connection, and goes with it.'],
  ['internal', 'Int', 'Internal: only other exchanges can publish to it.'],
] as const;

const flagsOf = (object: Declared): (typeof FLAGS)[number][] => FLAGS.filter(([flag]) => Reflect.get(object, flag));

/** What a list row can tell: an argument as declared, or else the policy's value. */
function settingBadge(object: Declared, key: string): VNode | undefined {
  const argument = object.arguments[`x-${key}`] ?? object.arguments[key];
  const fromPolicy = 'effective_policy_definition' in object ? object.effective_policy_definition[key] : undefined;
  // Where both are numbers, the lower applies.
  const lower = typeof argument === 'number' && typeof fromPolicy === 'number' && fromPolicy < argument;
  const byPolicy = argument === undefined || lower;
  const value = byPolicy ? fromPolicy : argument;
  if (value === undefined) return undefined;
  const { badge, meaning } = describeSetting(key, value);
  if (!badge) return undefined;
  return (
    <Badge key={key} tone={byPolicy ? 'info' : 'good'} hint={`${meaning}${byPolicy ? ' Set by a policy.' : ''}`}>
      {badge}
    </Badge>
  );
}

export function Features({ of }: { of: Declared }): VNode {
  return (
    <span class="badges">
      {flagsOf(of).map(([, badge, meaning]) => (
        <Badge key={badge} hint={meaning}>
          {badge}
        </Badge>
      ))}
      {BADGED_KEYS.map((key) => settingBadge(of, key))}
    </span>
  );
}

interface Row {
  readonly name: string;
  readonly shown: string;
  readonly meaning?: string;
  readonly source: VNode;
}

function sourceOf({ source }: EffectiveSetting, object: Declared): VNode {
  if (source === 'policy') return <Badge tone="info">policy {object.policy}</Badge>;
  if (source === 'operator_policy') {
    return <Badge tone="warning">operator policy {(object as Queue).operator_policy}</Badge>;
  }
  return <Badge tone={source === 'argument' ? 'good' : 'neutral'}>{source}</Badge>;
}

/** Every badge in words, with where the setting comes from. */
export function SettingsCard({ of }: { of: Declared & { effective_settings: EffectiveSetting[] } }): VNode {
  const rows: Row[] = [
    ...flagsOf(of).map(([name, , meaning]) => ({ name, shown: 'true', meaning, source: <Badge>declaration</Badge> })),
    ...of.effective_settings.map((setting) => ({
      name: setting.name,
      ...describeSetting(setting.name, setting.value),
      source: sourceOf(setting, of),
    })),
  ];
  return (
    <Card title="Settings in effect">
      <Table<Row>
        rows={rows}
        rowKey={({ name }) => name}
        empty={<Empty title="Nothing is set">A policy can add settings without declaring anything again.</Empty>}
        columns={[
          { title: 'Setting', cell: ({ name }) => <Key>{name}</Key> },
          { title: 'Value', cell: ({ shown }) => shown },
          { title: 'Source', cell: ({ source }) => source },
          { title: 'Meaning', kind: 'prose', cell: ({ meaning }) => <span class="muted">{meaning}</span> },
        ]}
      />
    </Card>
  );
}
