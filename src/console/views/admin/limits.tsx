import { Pencil } from 'lucide-preact';
import type { VNode } from 'preact';
import type { VhostLimits } from '../../lib/api.ts';
import { count } from '../../lib/format.ts';
import { readAgain, update, withEdits } from '../../lib/http.ts';
import { useResource } from '../../lib/use-resource.ts';
import { Button } from '../../ui/button.tsx';
import { FormDialog, openDialog } from '../../ui/dialog.tsx';
import { FieldRow, Input, textOf } from '../../ui/fields.tsx';
import { Card, Facts } from '../../ui/layout.tsx';
import { Loaded } from '../../ui/loaded.tsx';

interface LimitsProps {
  readonly path: string;
  readonly names: readonly string[];
}

function LimitsDialog({ path, names, limits }: LimitsProps & { limits: VhostLimits['value'] }): VNode {
  async function save(form: FormData): Promise<string> {
    const given = names.filter((name) => textOf(form, name) !== '');
    const edited = Object.fromEntries(given.map((name) => [name, Number(textOf(form, name))]));
    const [current] = await readAgain<VhostLimits[]>(path);
    await update(path, { value: withEdits(current?.value ?? {}, limits, edited) });
    return 'Saved the limits.';
  }
  return (
    <FormDialog title="Limits" action="Save" onSubmit={save}>
      <FieldRow>
        {names.map((name) => (
          <Input key={name} label={name} name={name} type="number" placeholder="No limit" defaultValue={limits[name]} />
        ))}
      </FieldRow>
    </FormDialog>
  );
}

/** The limits of a user or a vhost. */
export function LimitsCard({ path, names }: LimitsProps): VNode {
  const resource = useResource<Pick<VhostLimits, 'value'>[]>(path);
  const limits = resource.data?.[0]?.value ?? {};
  const text = (limit = -1): string => (limit < 0 ? 'no limit' : count(limit));
  const edit = resource.data && (
    <Button icon={Pencil} onClick={() => openDialog(<LimitsDialog path={path} names={names} limits={limits} />)}>
      Edit limits
    </Button>
  );
  return (
    <Card title="Limits" actions={edit}>
      <div class="card-body">
        <Loaded resource={resource}>{() => <Facts facts={names.map((name) => [name, text(limits[name])])} />}</Loaded>
      </div>
    </Card>
  );
}
