import type { VNode } from 'preact';
import type { DropTotal } from '../../lib/api.ts';
import { count, dateTime } from '../../lib/format.ts';
import { scoped } from '../../lib/paths.ts';
import { param, setParams } from '../../lib/router.ts';
import { useResource } from '../../lib/use-resource.ts';
import { Button } from '../../ui/button.tsx';
import { Card } from '../../ui/layout.tsx';
import { Loaded } from '../../ui/loaded.tsx';

export const reasonLabel = (reason: string): string => reason.replaceAll('_', ' ');

/** Each vhost counts from when its node loaded it. */
function sinceText(totals: readonly DropTotal[]): string {
  const times = totals.map(({ started_at }) => started_at).sort((a, b) => a - b);
  const [first, last] = [dateTime(times[0] ?? 0), dateTime(times.at(-1) ?? 0)];
  return `Counted since ${first}${first === last ? '' : `; in the vhost that was loaded last, since ${last}`}`;
}

function Totals({ totals }: { totals: readonly DropTotal[] }): VNode | null {
  if (totals.length === 0) return null;
  const chosen = param('reason');
  const sums = new Map<string, number>([['', 0]]);
  for (const total of totals) {
    for (const reason of ['', total.reason]) sums.set(reason, (sums.get(reason) ?? 0) + total.count);
  }
  const shown = [...sums].filter(([reason, sum]) => sum > 0 || reason === '' || reason === chosen);
  return (
    <Card title="Totals" actions={<span class="muted">{sinceText(totals)}</span>}>
      <div class="card-body row">
        {shown.map(([reason, sum]) => (
          <Button
            key={reason}
            variant={reason === chosen ? 'primary' : 'plain'}
            aria-pressed={reason === chosen}
            onClick={() => setParams({ reason, page: undefined })}
          >
            {reasonLabel(reason) || 'All reasons'} <strong>{count(sum)}</strong>
          </Button>
        ))}
      </div>
    </Card>
  );
}

/** The exact number of drops for each reason. Choosing one narrows the list to it. */
export function DropTotals(): VNode {
  const resource = useResource<DropTotal[]>(scoped('dropped-totals'));
  return <Loaded resource={resource}>{(totals) => <Totals totals={totals} />}</Loaded>;
}
