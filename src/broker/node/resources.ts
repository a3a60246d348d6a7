import { readFileSync, statfsSync } from 'node:fs';
import { totalmem } from 'node:os';
import { getHeapStatistics } from 'node:v8';
import { type Timer, yieldTurn } from '../../base/clock.ts';
import { oldGenerationLimitBytes } from '../../base/heap-limit.ts';
import type { BrokerSettings, Watermark } from '../../model/broker-settings.ts';
import type { Disk } from '../../store/kv/engine.ts';
import { REPLAY_CACHE_SHARE } from '../../store/messages/message-cache.ts';
import type { BrokerContext } from '../context.ts';

const POLL_MS = 250;
const COLLECTION_GAP_MS = 1000;
/** Forced garbage collections take at most this share of the time, so that consumers go on. */
const COLLECTION_SHARE = 0.05;
/** Cached messages take at most this share of the memory limit. */
const CACHE_SHARE = 0.2;
/** From 80% of its heap, V8 ends the process after four slow collections. The gap is for growth between two polls. */
const HEAP_SHARE = 0.7;

/** The store's mapped pages count in RSS, but the kernel takes them back at will. */
function anonymousBytes(): number {
  if (process.platform !== 'linux') {
    const { heapTotal, external } = process.memoryUsage();
    return heapTotal + external;
  }
  return Number(/RssAnon:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'latin1'))?.[1]) * 1024;
}

async function collectGarbage(): Promise<void> {
  const { Session } = await import('node:inspector/promises');
  const session = new Session();
  session.connect();
  await session.post('HeapProfiler.collectGarbage');
  // The promise resolves inside the inspector's own callback, where its session must not be disconnected.
  await yieldTurn();
  session.disconnect();
}

/** A watermark's share is of the container's memory where there is a limit, and otherwise of the machine's. */
function bytesOf(watermark: Watermark, settings: BrokerSettings): number {
  if ('bytes' in watermark) return watermark.bytes;
  return Math.floor(
    watermark.share * (settings.totalMemoryBytes ?? Math.min(process.constrainedMemory() || Infinity, totalmem())),
  );
}

type Watched = Pick<
  BrokerContext,
  'settings' | 'alarms' | 'heapRoom' | 'cache' | 'replayCache' | 'pool' | 'networkClock' | 'tasks' | 'log'
>;

/** Watches memory and disk, and raises their alarms. */
export class Resources {
  memoryLimitBytes: number;
  diskFreeLimitBytes: number;
  private watchesDisk = true;
  private nextCollectionAtMs = 0;
  private timer: Timer | undefined = undefined;
  private readonly context: Watched;
  private readonly disk: Disk | undefined;

  constructor(context: Watched, disk: Disk | undefined) {
    this.context = context;
    this.disk = disk;
    this.memoryLimitBytes = bytesOf(context.settings.memoryLimit, context.settings);
    this.diskFreeLimitBytes = bytesOf(context.settings.diskFreeLimit, context.settings);
  }

  get memoryUsedBytes(): number {
    return anonymousBytes();
  }

  /** Counts the room inside the data file, which is given back only later. Undefined for a store that is not on this disk. */
  get diskFreeBytes(): number | undefined {
    const { disk } = this;
    if (!disk) return undefined;
    const { bavail, bsize } = statfsSync(disk.folder);
    const freeBytes = bavail * bsize - disk.withheldBytes();
    return freeBytes < this.diskFreeLimitBytes ? Math.max(0, freeBytes + disk.reusableBytes()) : freeBytes;
  }

  setMemoryLimit(limit: Watermark): void {
    this.memoryLimitBytes = bytesOf(limit, this.context.settings);
    this.check();
  }

  setDiskFreeLimit(limit: Watermark): void {
    this.diskFreeLimitBytes = bytesOf(limit, this.context.settings);
    this.check();
  }

  setDiskMonitoring(isOn: boolean): void {
    this.watchesDisk = isOn;
    this.check();
  }

  collect(): Promise<void> {
    return collectGarbage();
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
      const { heapRoom, cache, replayCache, settings } = this.context;
      cache.limitBytes = Math.min(settings.messageCacheBytes, this.memoryLimitBytes * CACHE_SHARE);
      replayCache.limitBytes = cache.limitBytes * REPLAY_CACHE_SHARE;
      heapRoom.isFull = heap.used_heap_size > oldGenerationLimitBytes(heap.heap_size_limit) * HEAP_SHARE;
      // The allocator keeps much of what was freed, for reuse. No blocking of publishers would ever bring that back.
      const isInUse = heap.used_heap_size + heap.external_memory > this.memoryLimitBytes / 2;
      const isLow = heapRoom.isFull || (isInUse && this.memoryUsedBytes > this.memoryLimitBytes);
      this.set('memory', isLow);
      if (isLow) this.freeMemory();
      this.set('disk', this.watchesDisk && (this.diskFreeBytes ?? Infinity) < this.diskFreeLimitBytes);
    } catch (error) {
      // Out of file descriptors, most likely. The alarms stay as they are until the next look.
      this.context.log.debug({ err: error }, 'Could not measure memory and disk');
    }
  }

  /** With publishers blocked little is allocated, so V8 would never collect what raised the alarm. */
  private freeMemory(): void {
    const { cache, replayCache, pool, networkClock, tasks } = this.context;
    if (networkClock.now() < this.nextCollectionAtMs) return;
    this.nextCollectionAtMs = Infinity;
    cache.freeMemory(this.memoryLimitBytes * CACHE_SHARE);
    replayCache.freeMemory(0);
    pool.clear();
    const startedAtMs = networkClock.now();
    const collected = collectGarbage().then(() => {
      const tookMs = networkClock.now() - startedAtMs;
      this.nextCollectionAtMs = networkClock.now() + Math.max(COLLECTION_GAP_MS, tookMs / COLLECTION_SHARE);
    });
    tasks.track(collected);
  }

  private set(resource: 'memory' | 'disk', isLow: boolean): void {
    if (isLow) this.context.alarms.raise(resource, { resource, reason: `low on ${resource}` });
    else this.context.alarms.clear(resource);
  }
}
