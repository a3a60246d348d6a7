import { setFlagsFromString } from 'node:v8';
import { USUAL_GROWTH_PERCENT, watchHeapGrowth } from '../base/heap-growth.ts';

const FLAGS = [
  // Each read of a socket makes a buffer. Freed late, by another thread, they set off ten full collections a second.
  { tuned: '--no-concurrent-array-buffer-sweeping', byDefault: '--concurrent-array-buffer-sweeping' },
  // V8 would let garbage fill the young generation.
  { tuned: '--minor-gc-task-trigger=25', byDefault: '--minor-gc-task-trigger=80' },
  // A message passes through dozens of small functions. Inlining more of them saves 6% of its CPU time.
  { tuned: '--max-inlined-bytecode-size=900', byDefault: '--max-inlined-bytecode-size=460' },
  { tuned: '--max-inlined-bytecode-size-cumulative=3000', byDefault: '--max-inlined-bytecode-size-cumulative=920' },
];

/**
 * Tunes V8's garbage collector, which saves 70 MB under load, and its compiler. It is for a process that is the broker's
 * own: an embedded broker leaves its host's settings alone.
 */
export class V8Flags {
  private growthPercent = USUAL_GROWTH_PERCENT;
  /** Each is a reason to leave the flags at their defaults. The first lasts until `tune`. */
  private suspensions = 1;

  tune(): void {
    this.suspend(-1);
    watchHeapGrowth((percent) => {
      this.growthPercent = percent;
      this.setFlags();
    });
  }

  /** While a flag is changed, V8 refuses the bytecode of the bundle and of Node's own modules, and compiles them anew. */
  async withDefaults<Loaded>(load: () => Promise<Loaded>): Promise<Loaded> {
    this.suspend(1);
    try {
      return await load();
    } finally {
      this.suspend(-1);
    }
  }

  private suspend(change: 1 | -1): void {
    this.suspensions += change;
    this.setFlags();
  }

  private setFlags(): void {
    const isTuned = this.suspensions === 0;
    for (const { tuned, byDefault } of FLAGS) setFlagsFromString(isTuned ? tuned : byDefault);
    setFlagsFromString(`--heap-growing-percent=${isTuned ? this.growthPercent : 0}`);
  }
}
