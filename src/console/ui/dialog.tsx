import { signal } from '@preact/signals';
import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { refreshAll } from '../lib/use-resource.ts';
import { Button } from './button.tsx';
import { Form } from './form.tsx';
import { toast } from './toast.tsx';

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

interface FormDialogProps {
  readonly title: string;
  /** The words on the button that submits. */
  readonly action: string;
  readonly destructive?: boolean;
  /** Does the work and says what was done. */
  readonly onSubmit: (form: FormData) => Promise<string>;
  readonly children: ComponentChildren;
}

export function FormDialog({ title, action, destructive = false, onSubmit, children }: FormDialogProps): VNode {
  async function submit(form: FormData): Promise<void> {
    toast(await onSubmit(form));
    closeDialog();
    refreshAll();
  }
  const footer = (
    <footer class="row">
      <Button onClick={closeDialog}>{destructive ? 'Keep it' : 'Cancel'}</Button>
      <Button type="submit" variant={destructive ? 'danger' : 'primary'}>
        {action}
      </Button>
    </footer>
  );
  return (
    <Form onSubmit={submit} footer={footer}>
      <h2 id="dialog-title">{title}</h2>
      {children}
    </Form>
  );
}

interface Confirmation {
  readonly title: string;
  /** What will be lost. */
  readonly loss: ComponentChildren;
  readonly action: string;
  readonly run: () => Promise<unknown>;
  readonly done: string;
  /** Where to go afterwards, if the page showed what is now gone. */
  readonly leaveTo?: string;
}

export function confirmLoss({ title, loss, action, run, done, leaveTo }: Confirmation): void {
  async function submit(): Promise<string> {
    await run();
    if (leaveTo) location.replace(leaveTo);
    return done;
  }
  openDialog(
    <FormDialog title={title} action={action} destructive onSubmit={submit}>
      <p>{loss}</p>
    </FormDialog>,
  );
}
