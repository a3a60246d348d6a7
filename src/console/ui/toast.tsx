import { signal } from '@preact/signals';
import type { VNode } from 'preact';

const SHOWN_MS = 5000;
const READING_MS_PER_CHARACTER = 60;

const message = signal('');
let timer: number | undefined;

/** Says what a step did, for long enough to read it. */
export function toast(text: string): void {
  message.value = text;
  clearTimeout(timer);
  timer = window.setTimeout(
    () => {
      message.value = '';
    },
    SHOWN_MS + text.length * READING_MS_PER_CHARACTER,
  );
}

export function ToastHost(): VNode {
  return <div role="status">{message.value && <p class="toast">{message.value}</p>}</div>;
}
