import { LinkedList } from '../../base/linked-list.ts';
import { PAGE_BYTES } from '../../store/records.ts';
import type { StreamLog } from '../../store/stream/log.ts';
import type { VhostStore } from '../../store/vhost-store.ts';
import { type Cursor, UNKNOWN_OFFSET, UNPACED_STEPS } from './cursor.ts';
import type { Places } from './places.ts';

const MOST_READ_AHEAD_PAGES = 32;
/** What a stream's cursors may have read ahead between them. More would be evicted before it is used. */
const SHARE_OF_REPLAY_CACHE = 1 / 4;

/** Runs the cursors of one stream that have something to do. Those that have not cost nothing. */
export class Dispatcher {
  isStopped = false;
  /** Those with a consumer. */
  readonly cursors = new Set<Cursor>();
  private readonly runnable = new LinkedList<Cursor>();
  private readonly atEnd = new LinkedList<Cursor>();
  private readonly log: StreamLog;
  private readonly places: Places;
  private readonly store: VhostStore;

  constructor(log: StreamLog, places: Places, store: VhostStore) {
    this.log = log;
    this.places = places;
    this.store = store;
  }

  /** The cursor may be able to go on. It does so at the next `run`. */
  schedule(cursor: Cursor): void {
    if (cursor.state === 'runnable' || cursor.state === 'waiting') return;
    if (cursor.state === 'at-end') this.atEnd.remove(cursor);
    cursor.state = 'runnable';
    this.runnable.push(cursor);
  }

  run(): void {
    const { pacer } = this.store.context.tasks;
    let unpacedSteps = UNPACED_STEPS;
    for (let cursor = this.runnable.first; cursor && !this.isStopped; cursor = this.runnable.first) {
      this.runnable.remove(cursor);
      const { nextOffset } = cursor;
      const stop = nextOffset === UNKNOWN_OFFSET ? 'blocked' : cursor.run(pacer, unpacedSteps);
      unpacedSteps = 0;
      cursor.state = stop === 'blocked' || stop === 'at-end' ? stop : 'waiting';
      if (stop === 'at-end') this.atEnd.push(cursor);
      else if (stop !== 'blocked') this.wait(cursor, stop);
      if (cursor.place && cursor.nextOffset !== nextOffset) this.places.save(cursor.place);
    }
  }

  /** Serves the cursors at the end, and lets go of the new pages that no cursor needs any more. */
  messagesSaved(): void {
    while (this.atEnd.first) this.schedule(this.atEnd.first);
    this.run();
    const { pages } = this.log;
    const { recentFromOffset } = pages;
    let neededOffset = Infinity;
    for (const { nextOffset } of this.cursors) {
      if (nextOffset >= recentFromOffset) neededOffset = Math.min(neededOffset, nextOffset);
    }
    pages.releaseRecent(neededOffset);
  }

  /** Kept out of `run`, because a function that contains a closure allocates on every call. */
  private wait(cursor: Cursor, stop: 'paced' | 'needs-load'): void {
    const { store } = this;
    const { tasks, replayCache } = store.context;
    const resume = (): void => {
      cursor.state = 'blocked';
      this.schedule(cursor);
      this.run();
    };
    if (stop === 'paced') {
      tasks.later(resume);
      return;
    }
    const fairPages = Math.floor((replayCache.limitBytes * SHARE_OF_REPLAY_CACHE) / PAGE_BYTES / this.cursors.size);
    cursor.readAheadPages = Math.max(1, Math.min(2 * cursor.readAheadPages, MOST_READ_AHEAD_PAGES, fairPages));
    const load = this.log.loader.loadMessage(cursor.wantedOffset, cursor.readAheadPages);
    store.readInBackground(
      load.then(() => tasks.now(resume)),
      resume,
    );
  }
}
