import { readFileSync, statfsSync } from 'node:fs';
import { totalmem } from 'node:os';
import { getHeapStatistics } from 'node:v8';
import type { Timer } from '../base/clock.ts';
import type { Watermark } from '../model/broker-settings.ts';
import type { Engine } from '../store/engines/engine.ts';
import type { Alarms } from './alarms.ts';
import type { BrokerContext } from './context.ts';

const POLL_MS = 250;
/** V8 ends the process at its heap's limit, whatever the machine has left. */
const HEAP_SHARE = 0.8;
/** The limit that V8 reports includes this, where nothing can stay. */
const YOUNG_GENERATION_BYTES = 48 * 1024 * 1024;

/** The store's mapped pages count in RSS, but the kernel takes them back at will. */
function anonymousBytes(): number {
  if (process.platform !== 'linux') {
    const { heapTotal, external } = process.memoryUsage();
    return heapTotal + external;
  }
  return Number(/RssAnon:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'latin1'))?.[1]) * 1024;
}

/** A share is of the container's memory where there is a limit, and otherwise of the machine's. */
function bytesOf(watermark: Watermark): number {
  if ('bytes' in watermark) return watermark.bytes;
  return Math.floor(watermark.share * Math.min(process.constrainedMemory() || Infinity, totalmem()));
}

/** Watches memory and disk, and raises their alarms. */
export class Resources {
  memoryLimitBytes: number;
  diskFreeLimitBytes: number;
  private timer: Timer | undefined = undefined;
  private readonly context: BrokerContext;
  private readonly alarms: Alarms;
  private readonly engine: Engine;

  constructor(context: BrokerContext, alarms: Alarms, engine: Engine) {
    this.context = context;
    this.alarms = alarms;
    this.engine = engine;
    this.memoryLimitBytes = bytesOf(context.settings.memoryLimit);
    this.diskFreeLimitBytes = bytesOf(context.settings.diskFreeLimit);
  }

  get memoryUsedBytes(): number {
    return anonymousBytes();
  }

  /** Counts the room inside the data file, which never shrinks. Undefined for a store that is not on this disk. */
  get diskFreeBytes(): number | undefined {
    const { disk } = this.engine;
    if (!disk) return undefined;
    const { bavail, bsize } = statfsSync(disk.folder);
    const freeBytes = bavail * bsize - disk.withheldBytes();
    return freeBytes < this.diskFreeLimitBytes ? Math.max(0, freeBytes + disk.reusableBytes()) : freeBytes;
  }

  setMemoryLimit(limit: Watermark): void {
    this.memoryLimitBytes = bytesOf(limit);
    this.check();
  }

  setDiskFreeLimit(limit: Watermark): void {
    this.diskFreeLimitBytes = bytesOf(limit);
    this.check();
  }

  watch(): void {
    const { networkClock } = this.context;
    this.timer = networkClock.at(networkClock.now() + POLL_MS, () => this.watch());
    this.check();
  }

  stop(): void {
    this.timer?.cancel();
  }

  private check(): void {
    try {
      const heap = getHeapStatistics();
      const { heapRoom } = this.context;
      heapRoom.isFull = heap.used_heap_size > (heap.heap_size_limit - YOUNG_GENERATION_BYTES) * HEAP_SHARE;
      this.set('memory', heapRoom.isFull || this.memoryUsedBytes > this.memoryLimitBytes);
      this.set('disk', (this.diskFreeBytes ?? Infinity) < this.diskFreeLimitBytes);
    } catch (error) {
      // Out of file descriptors, most likely. The alarms stay as they are until the next look.
      this.context.log.debug({ err: error }, 'Could not measure memory and disk');
    }
  }

  private set(resource: 'memory' | 'disk', isLow: boolean): void {
    if (isLow) this.alarms.raise(resource, { resource, reason: `low on ${resource}` });
    else this.alarms.clear(resource);
  }
}
