import { signal } from '@preact/signals';
import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { refreshAll } from '../lib/use-resource.ts';
import { Button } from './button.tsx';
import { Form } from './form.tsx';
import { Notice } from './notice.tsx';
import { toast } from './toast.tsx';

const SLOW_ANSWER_MS = 1500;

// The open dialog lives outside the view, so it outlasts a refresh that removes the row it came from.
const content = signal<VNode>();

export function openDialog(dialog: VNode): void {
  content.value = dialog;
}

export function closeDialog(): void {
  content.value = undefined;
}

addEventListener('hashchange', closeDialog);

export function DialogHost(): VNode {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    if (content.value) element.current?.showModal();
    else element.current?.close();
  }, [content.value]);
  return (
    <dialog ref={element} aria-labelledby="dialog-title" onCancel={closeDialog}>
      {content.value}
    </dialog>
  );
}

function SlowAnswer(): VNode | null {
  const [isSlow, setSlow] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setSlow(true), SLOW_ANSWER_MS);
    return () => clearTimeout(timer);
  }, []);
  if (!isSlow) return null;
  return (
    <Notice tone="warning">
      <p>The broker has not answered yet. The request cannot be taken back, and you will be told how it ends.</p>
      <Button onClick={closeDialog}>Stop waiting</Button>
    </Notice>
  );
}

interface FormDialogProps {
  readonly title: string;
  /** The words on the button that submits. */
  readonly action: string;
  readonly destructive?: boolean;
  readonly disabled?: boolean;
  /** Does the work and says what was done. */
  readonly onSubmit: (form: FormData) => Promise<string>;
  readonly onInput?: (form: FormData) => void;
  readonly children: ComponentChildren;
}

export function FormDialog({ title, action, destructive, disabled, onSubmit, ...form }: FormDialogProps): VNode {
  const [sent, setSent] = useState(false);

  // By the time of a late answer the user may have closed this dialog, and opened another.
  async function submit(fields: FormData): Promise<void> {
    const own = content.value;
    setSent(true);
    try {
      toast(await onSubmit(fields));
      if (content.value === own) closeDialog();
    } catch (error) {
      if (content.value === own) throw error;
      toast(`${action} failed: ${(error as Error).message}`);
    } finally {
      setSent(false);
      refreshAll();
    }
  }
  const footer = (
    <>
      {sent && <SlowAnswer />}
      <footer class="row">
        <Button disabled={sent} onClick={closeDialog}>
          {destructive ? 'Keep it' : 'Cancel'}
        </Button>
        <Button type="submit" variant={destructive ? 'danger' : 'primary'} disabled={disabled} aria-disabled={sent}>
          {action}
        </Button>
      </footer>
    </>
  );
  return (
    <Form onSubmit={submit} onInput={form.onInput} footer={footer}>
      <h2 id="dialog-title">{title}</h2>
      {form.children}
    </Form>
  );
}
