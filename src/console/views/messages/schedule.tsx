import { CalendarClock } from 'lucide-preact';
import type { VNode } from 'preact';
import { path, request } from '../../lib/http.ts';
import { say } from '../../lib/names.ts';
import type { Named } from '../../lib/paths.ts';
import { Button } from '../../ui/button.tsx';
import { FormDialog, openDialog } from '../../ui/dialog.tsx';
import { FieldRow, Input, TextArea, textOf } from '../../ui/fields.tsx';

const PERSISTENT = 2;

function ScheduleDialog({ vhost, name }: Named): VNode {
  async function schedule(form: FormData): Promise<string> {
    const id = textOf(form, 'id');
    const headers = { 'x-cron': textOf(form, 'cron'), 'x-cron-timezone': textOf(form, 'timezone').trim() };
    await request('POST', path`exchanges/${vhost}/${name}/publish`, {
      routing_key: textOf(form, 'key'),
      payload: textOf(form, 'body'),
      properties: { message_id: id, delivery_mode: PERSISTENT, headers },
    });
    return say`Scheduled ${id}.`;
  }
  return (
    <FormDialog title={say`New recurring message in ${name}`} action="Schedule message" onSubmit={schedule}>
      <Input label="Message id" name="id" required help="It takes the place of every pending message with this id." />
      <FieldRow>
        <Input
          label="Cron expression"
          name="cron"
          required
          placeholder="30 2 * * *"
          help="Minute, hour, day, month, weekday"
        />
        <Input label="Time zone" name="timezone" required defaultValue="UTC" help="Such as Europe/Berlin" />
      </FieldRow>
      <Input label="Routing key" name="key" />
      <TextArea label="Body" name="body" />
    </FormDialog>
  );
}

export function ScheduleButton({ exchange }: { exchange: Named }): VNode {
  return (
    <Button icon={CalendarClock} onClick={() => openDialog(<ScheduleDialog {...exchange} />)}>
      New recurring message
    </Button>
  );
}
