import { effect, signal } from '@preact/signals';

const STORAGE_KEY = 'leveret-theme';

const systemTheme = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';

export const theme = signal(localStorage.getItem(STORAGE_KEY) ?? systemTheme);

effect(() => {
  document.documentElement.dataset.theme = theme.value;
});

export function toggleTheme(): void {
  theme.value = theme.value === 'dark' ? 'light' : 'dark';
  localStorage.setItem(STORAGE_KEY, theme.value);
}
