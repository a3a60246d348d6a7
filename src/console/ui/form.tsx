import type { ComponentChildren, TargetedSubmitEvent, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Notice } from './notice.tsx';

interface FormProps {
  readonly onSubmit: (form: FormData) => Promise<void>;
  /** Told what the form holds after each change to it. */
  readonly onInput?: ((form: FormData) => void) | undefined;
  readonly footer: ComponentChildren;
  readonly children?: ComponentChildren;
}

/** Submits once at a time. On a refusal it keeps what was typed and shows the reason. */
export function Form({ onSubmit, onInput, footer, children }: FormProps): VNode {
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState<Error>();

  async function submit(event: TargetedSubmitEvent<HTMLFormElement>): Promise<void> {
    event.preventDefault();
    if (busy) return;
    setBusy(true);
    setError(undefined);
    await onSubmit(new FormData(event.currentTarget)).catch(setError);
    setBusy(false);
  }

  return (
    <form
      class="stack"
      aria-busy={busy}
      onSubmit={submit}
      onInput={(event) => onInput?.(new FormData(event.currentTarget))}
    >
      {children}
      {error && (
        <div ref={reveal}>
          <Notice tone="danger">{error.message}</Notice>
        </div>
      )}
      {footer}
    </form>
  );
}

/** A long form may end below the fold. */
function reveal(element: HTMLElement | null): void {
  element?.scrollIntoView({ block: 'center' });
}
