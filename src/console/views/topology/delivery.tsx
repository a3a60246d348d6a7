import { Pause, Play, RefreshCw } from 'lucide-preact';
import type { VNode } from 'preact';
import { may } from '../../lib/access.ts';
import type { Group, GroupReport, Queue } from '../../lib/api.ts';
import { count, plural } from '../../lib/format.ts';
import { request } from '../../lib/http.ts';
import { say } from '../../lib/names.ts';
import { queuePath } from '../../lib/paths.ts';
import { refreshAll, useResource } from '../../lib/use-resource.ts';
import { Badge } from '../../ui/badge.tsx';
import { Button } from '../../ui/button.tsx';
import { Key } from '../../ui/cells.tsx';
import { FormDialog, openDialog } from '../../ui/dialog.tsx';
import { Card } from '../../ui/layout.tsx';
import { Loaded } from '../../ui/loaded.tsx';
import { Empty, Notice } from '../../ui/notice.tsx';
import { Table } from '../../ui/table.tsx';

const STATES: Record<Exclude<Queue['state'], 'running'>, [badge: string, meaning: string]> = {
  paused: ['Paused', 'It takes publishes and acks, and delivers nothing until it is resumed.'],
  'rate-limited': ['At rate limit', 'It has made all the deliveries that its rate limit allows for now.'],
  'unacked-limited': ['At max unacked', 'It delivers again when one of its deliveries is settled.'],
  'group-limited': [
    'Too many groups wait',
    'It looks for free groups again when some of the waiting ones have moved on.',
  ],
  isolating: [
    'Isolating',
    'Messages on their last delivery go out one by one, since one may be killing its consumers.',
  ],
};

export function StateBadge({ state }: Pick<Queue, 'state'>): VNode | null {
  if (state === 'running') return null;
  const [badge, meaning] = STATES[state];
  return (
    <Badge tone="warning" hint={meaning}>
      {badge}
    </Badge>
  );
}

const PAUSE = {
  verb: 'Pause',
  done: 'Paused',
  icon: Pause,
  effect: 'It will take publishes and acks and keep its consumers, but deliver nothing, also after a restart.',
};
const RESUME = { verb: 'Resume', done: 'Resumed', icon: Play, effect: 'Its consumers will get its messages again.' };

export function PauseButton({ queue }: { queue: Queue }): VNode | null {
  if (queue.exclusive || queue.stream || !may('configure', queue)) return null;
  const { verb, done, icon, effect } = queue.state === 'paused' ? RESUME : PAUSE;
  async function submit(): Promise<string> {
    await request('PUT', `${queuePath(queue)}/${verb.toLowerCase()}`);
    return say`${done} ${queue.name}.`;
  }
  const confirm = (): void =>
    openDialog(
      <FormDialog title={say`${verb} ${queue.name}?`} action={`${verb} queue`} onSubmit={submit}>
        <p>{effect}</p>
      </FormDialog>,
    );
  return (
    <Button icon={icon} onClick={confirm}>
      {verb}
    </Button>
  );
}

export const hasGroups = (queue: Queue): boolean => queue.effective_settings.some(({ name }) => name === 'group-by');

function waitOf({ waits_for: cause, consumer_tag: tag, connection_name: connection }: Group, { state }: Queue): string {
  if (cause === 'ack') return tag === null ? 'An ack' : say`An ack from ${tag} on ${connection ?? ''}`;
  if (cause === 'retry') return 'The retry of its first message';
  return cause === 'queue' && state !== 'running' ? `The queue: ${STATES[state][0].toLowerCase()}` : 'A free consumer';
}

/** It is not kept fresh, since the broker reads the whole queue for it. */
export function LongestGroups({ queue }: { queue: Queue }): VNode {
  const resource = useResource<GroupReport>(`${queuePath(queue)}/groups?page_size=50`, { live: false });
  const refresh = (
    <Button icon={RefreshCw} onClick={refreshAll}>
      Count again
    </Button>
  );
  return (
    <Card title="Groups with the longest backlog" actions={refresh}>
      <Loaded resource={resource}>
        {({ items, exact, messages_ungrouped: ungrouped }) => (
          <>
            {!exact && (
              <Notice tone="warning">There are too many groups to count all, so a count may be too low.</Notice>
            )}
            {ungrouped > 0 && (
              <Notice tone="warning">Without the header, and so in no group: {plural(ungrouped, 'message')}.</Notice>
            )}
            <Table<Group>
              rows={items}
              rowKey={({ key }) => key}
              empty={<Empty title="No group has a backlog">Deliveries that await an ack are not counted.</Empty>}
              columns={[
                { title: 'Group', cell: ({ key }) => <Key>{key}</Key> },
                { title: 'Messages', kind: 'number', cell: ({ messages }) => count(messages) },
                { title: 'Waits for', kind: 'prose', cell: (group) => waitOf(group, queue) },
              ]}
            />
          </>
        )}
      </Loaded>
    </Card>
  );
}
