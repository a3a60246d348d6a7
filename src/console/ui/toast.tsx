import { signal } from '@preact/signals';
import type { VNode } from 'preact';

const SHOWN_MS = 5000;

const message = signal('');
let timer: number | undefined;

/** Says briefly that something was done. */
export function toast(text: string): void {
  message.value = text;
  clearTimeout(timer);
  timer = window.setTimeout(() => {
    message.value = '';
  }, SHOWN_MS);
}

export function ToastHost(): VNode {
  return <div role="status">{message.value && <p class="toast">{message.value}</p>}</div>;
}
