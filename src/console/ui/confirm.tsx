import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Refusal, request } from '../lib/http.ts';
import { route } from '../lib/router.ts';
import { useResource } from '../lib/use-resource.ts';
import { FormDialog, openDialog } from './dialog.tsx';
import { Checkbox } from './fields.tsx';
import { Loaded } from './loaded.tsx';

/** The field that lets a step go ahead although its figures keep changing. */
export const REGARDLESS = 'regardless';

interface Confirmation<Facts> {
  readonly title: string;
  readonly action: string;
  /** Where the API tells what is at stake. It is read on opening, and once more before the step is taken. */
  readonly path: string;
  /** Makes that request a POST. */
  readonly body?: unknown;
  /** False if the facts are too costly to read again every few seconds. */
  readonly live?: boolean;
  /** What will happen, a paragraph for each sentence that is not `false`. */
  readonly loss: (facts: Facts) => readonly (string | false)[];
  /** Whether the user must be asked again. By default, whenever `loss` would read differently. */
  readonly hasGrown?: (shown: Facts, now: Facts) => boolean;
  readonly extra?: (facts: Facts) => ComponentChildren;
  /** Takes the step and says what it did. */
  readonly run: (shown: Facts, form: FormData) => Promise<string>;
  /** Where to go afterwards, if the page showed what is now gone. */
  readonly leaveTo?: string;
}

function ConfirmDialog<Facts>(props: Confirmation<Facts>): VNode {
  const { title, action, path, body, live, loss, extra, run, leaveTo } = props;
  const { hasGrown = (shown, now) => String(loss(shown)) !== String(loss(now)) } = props;
  const resource = useResource<Facts>(path, { body, live });
  const [wasOvertaken, setOvertaken] = useState(false);

  async function submit(form: FormData): Promise<string> {
    const [shown, page] = [resource.data as Facts, String(route.value.segments)];
    if (!form.has(REGARDLESS) && hasGrown(shown, await request<Facts>(body ? 'POST' : 'GET', path, body))) {
      setOvertaken(true);
      throw new Error('Nothing was done, since what is at stake has changed. Read the new figures above.');
    }
    const outcome = await run(shown, form).catch((error) => {
      if (error.code === 'precondition_failed') setOvertaken(true);
      throw error;
    });
    if (leaveTo && String(route.value.segments) === page) location.replace(leaveTo);
    return outcome;
  }
  return (
    <FormDialog title={title} action={action} destructive disabled={resource.data === undefined} onSubmit={submit}>
      {resource.data === undefined && !(resource.error instanceof Refusal) && (
        <p class="muted">Waiting for the broker to say what is at stake…</p>
      )}
      <Loaded resource={resource}>
        {(facts) => (
          <>
            {loss(facts).map((sentence, index) => sentence && <p key={index}>{sentence}</p>)}
            {extra?.(facts)}
          </>
        )}
      </Loaded>
      {wasOvertaken && <Checkbox label="Go ahead even if more arrives meanwhile" name={REGARDLESS} />}
    </FormDialog>
  );
}

/** Asks before a destructive step, with figures that are read now and not taken from the page behind. */
export function confirmLoss<Facts>(confirmation: Confirmation<Facts>): void {
  openDialog(<ConfirmDialog {...confirmation} />);
}
