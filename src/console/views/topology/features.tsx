import type { VNode } from 'preact';
import type { EffectiveSetting, Exchange, Queue } from '../../lib/api.ts';
import { count } from '../../lib/format.ts';
import { fieldText, say, visible } from '../../lib/names.ts';
import { describeSetting } from '../../lib/settings.ts';
import { Badge } from '../../ui/badge.tsx';
import { Key } from '../../ui/cells.tsx';
import { Card } from '../../ui/layout.tsx';
import { Empty } from '../../ui/notice.tsx';
import { Table } from '../../ui/table.tsx';
import { StateBadge } from './delivery.tsx';

type Declared = Queue | Exchange;

const FLAGS = [
  ['durable', 'D', 'Durable: it survives a restart.'],
  ['auto_delete', 'AD', 'Auto-delete: it goes when its last consumer or binding does.'],
  ['exclusive', 'Excl', 'Exclusive: it belongs to one connection, and goes with it.'],
  ['internal', 'Int', 'Internal: only other exchanges can publish to it.'],
] as const;

const flagsOf = (object: Declared): (typeof FLAGS)[number][] => FLAGS.filter(([flag]) => Reflect.get(object, flag));

/** The type, and the marks that links, MQTT and STOMP put on what they declare. */
const NOT_SETTINGS = ['x-queue-type', 'x-internal-purpose', 'x-mqtt-shared', 'x-stomp-owner'];

/** Every other argument that the broker knows shows up among the effective settings, even where a policy outranks it. */
const unknownArguments = ({ arguments: given, effective_settings: settings }: Declared): string[] =>
  Object.keys(given).filter(
    (name) => !NOT_SETTINGS.includes(name) && !settings.some(({ argument }) => argument === name),
  );

const unknownText = (name: string): string => say`The broker does not know the argument ${name}, so it has no effect.`;

export const missingText = (exchange: unknown): string =>
  say`The exchange ${String(exchange)} does not exist, so messages cannot go there.`;

/** What is set on the object and cannot work. */
export function faultsOf(object: Declared): string[] {
  const missing = object.effective_settings.filter((setting) => setting.missing);
  return [...missing.map(({ value }) => missingText(value)), ...unknownArguments(object).map(unknownText)];
}

function SettingBadge({ setting: { name, value, source, missing } }: { setting: EffectiveSetting }): VNode | null {
  const { badge, meaning } = describeSetting(name, value);
  if (!badge) return null;
  const byPolicy = source !== 'argument';
  const hint = `${missing ? missingText(value) : meaning}${byPolicy ? ' Set by a policy.' : ''}`;
  return (
    <Badge tone={missing ? 'danger' : byPolicy ? 'info' : 'good'} hint={hint}>
      <span>{badge}</span>
      {missing && ' missing'}
    </Badge>
  );
}

export function Features({ of }: { of: Declared }): VNode {
  const unknown = unknownArguments(of);
  return (
    <span class="badges">
      {'state' in of && <StateBadge state={of.state} />}
      {flagsOf(of).map(([, badge, meaning]) => (
        <Badge key={badge} hint={meaning}>
          {badge}
        </Badge>
      ))}
      {of.effective_settings.map((setting) => (
        <SettingBadge key={setting.name} setting={setting} />
      ))}
      {'messages_parked' in of && of.messages_parked > 0 && (
        <Badge tone="danger" hint="They have used up their deliveries, and stay until they are replayed or purged.">
          {count(of.messages_parked)} parked
        </Badge>
      )}
      {'messages_dlx' in of && of.messages_dlx > 0 && (
        <Badge tone="danger" hint="No queue has taken these dead letters yet. They are offered again every second.">
          {count(of.messages_dlx)} dead letters held
        </Badge>
      )}
      {unknown.length > 0 && (
        <Badge tone="warning" hint={unknown.map(unknownText).join(' ')}>
          Args?
        </Badge>
      )}
    </span>
  );
}

interface Row {
  readonly name: string;
  readonly shown: string;
  readonly meaning?: string;
  readonly source: VNode;
}

function sourceOf({ source, missing }: EffectiveSetting, object: Declared): VNode {
  if (source === 'policy') return <Badge tone="info">policy {visible(object.policy ?? '')}</Badge>;
  if (source === 'operator_policy') {
    return <Badge tone="warning">operator policy {visible((object as Queue).operator_policy ?? '')}</Badge>;
  }
  return <Badge tone={missing ? 'danger' : source === 'argument' ? 'good' : 'neutral'}>{source}</Badge>;
}

function rowOf(setting: EffectiveSetting, object: Declared): Row {
  const { name, value, source, argument = '', missing } = setting;
  // The broker reckons with a double, which rounds the largest arguments.
  const given = source === 'argument' ? object.arguments[argument] : undefined;
  const { shown, meaning = '' } = describeSetting(name, typeof given === 'bigint' ? given : value);
  const outranked = source === 'argument' ? undefined : object.arguments[argument];
  const note = outranked === undefined ? '' : ` It outranks the argument ${argument} = ${fieldText(outranked)}.`;
  return { name, shown, meaning: (missing ? missingText(value) : meaning) + note, source: sourceOf(setting, object) };
}

/** Every flag, setting and argument in words, with where it comes from. */
export function SettingsCard({ of }: { of: Declared }): VNode {
  const rows: Row[] = [
    ...flagsOf(of).map(([name, , meaning]) => ({ name, shown: 'true', meaning, source: <Badge>declaration</Badge> })),
    ...of.effective_settings.map((setting) => rowOf(setting, of)),
    ...unknownArguments(of).map((name) => ({
      name,
      shown: fieldText(of.arguments[name]),
      meaning: unknownText(name),
      source: <Badge tone="warning">unknown argument</Badge>,
    })),
  ];
  return (
    <Card title="Settings in effect">
      <Table<Row>
        rows={rows}
        rowKey={({ name, meaning }) => [name, meaning]}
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
