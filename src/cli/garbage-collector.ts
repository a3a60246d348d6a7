import { setFlagsFromString } from 'node:v8';
import { limitHeapGrowth } from '../base/heap-growth.ts';

/** For a process that is the broker's own. An embedded broker leaves its host's settings alone. */
export function tuneGarbageCollector(): void {
  // Each read of a socket makes a buffer. Freed late, by another thread, they set off ten full collections a second.
  setFlagsFromString('--no-concurrent-array-buffer-sweeping');
  // V8 would let garbage fill the young generation, and grow to three times the live heap: 70 MB more under load.
  setFlagsFromString('--minor-gc-task-trigger=25');
  limitHeapGrowth(50);
}
