import { Wakeup } from '../../base/tasks.ts';
import type { QueueSettings } from '../../model/queue-settings.ts';
import { intervalMs } from '../../model/settings.ts';
import type { StreamLog } from '../../store/stream/log.ts';
import { bytesBetween } from '../../store/stream/page.ts';
import { type IsReached, search } from '../../store/stream/search.ts';
import type { VhostStore } from '../../store/vhost-store.ts';

/** Messages of a busy stream expire all the time. They are dropped together, at most this late. */
const EXPIRY_INTERVAL_MS = 1000;

/** Drops the oldest messages of a stream that are over its limits of age and size, whether or not it is in use. */
export class Retention {
  private maxAgeMs = Infinity;
  private maxLengthBytes = Infinity;
  private isRunning = false;
  private isStopped = false;
  private expiredAtMs = -Infinity;
  private readonly wakeup: Wakeup;
  private readonly log: StreamLog;
  private readonly store: VhostStore;

  constructor(log: StreamLog, store: VhostStore) {
    this.log = log;
    this.store = store;
    this.wakeup = new Wakeup(store.clock, store.context.tasks, () => {
      this.expiredAtMs = store.clock.now();
      this.apply();
    });
  }

  configure({ maxAge = '', maxLengthBytes = Infinity }: QueueSettings): void {
    this.maxAgeMs = intervalMs(maxAge) ?? Infinity;
    this.maxLengthBytes = maxLengthBytes;
    this.watch();
  }

  /** Call when there are new messages. */
  watch(): void {
    const { first, savedEnd } = this.log;
    const { maxAgeMs, maxLengthBytes } = this;
    if (this.isRunning || this.isStopped || first.offset >= savedEnd.offset) return;
    if (bytesBetween(first.bytes, savedEnd.bytes) > maxLengthBytes && first.offset < savedEnd.offset - 1) {
      this.apply();
    } else {
      this.wakeup.noLaterThan(Math.max(first.atMs + maxAgeMs, this.expiredAtMs + EXPIRY_INTERVAL_MS));
    }
  }

  /** Drops the saved messages before the first that `isKept`. Resolves with their number. */
  async dropUntil(isKept: IsReached): Promise<number> {
    const { savedEndOffset } = this.log;
    return this.log.dropBefore(await search(this.log, (each) => each.offset >= savedEndOffset || isKept(each)));
  }

  stop(): void {
    this.isStopped = true;
    this.wakeup.cancel();
  }

  private apply(): void {
    if (this.isRunning || this.isStopped) return;
    const { maxAgeMs, maxLengthBytes } = this;
    const { offset: endOffset, bytes: endBytes } = this.log.savedEnd;
    const expiredUpToMs = this.store.clock.now() - maxAgeMs;
    // The newest message stays whatever its size, or no reader could ever see it.
    const isKept: IsReached = ({ offset, atMs, bytes }) =>
      atMs > expiredUpToMs && (bytesBetween(bytes, endBytes) <= maxLengthBytes || offset >= endOffset - 1);
    const done = (): void => {
      this.isRunning = false;
      this.watch();
    };
    this.isRunning = true;
    this.store.readInBackground(this.dropUntil(isKept).then(done), done);
  }
}
