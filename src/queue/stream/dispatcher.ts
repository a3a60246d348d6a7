import { LinkedList } from '../../base/linked-list.ts';
import { PAGE_BYTES } from '../../store/records.ts';
import type { StreamLog } from '../../store/stream/log.ts';
import type { VhostStore } from '../../store/vhost-store.ts';
import type { QueueServices } from '../queue.ts';
import { type Cursor, UNKNOWN_OFFSET } from './cursor.ts';
import type { Places } from './places.ts';

/** In one run, cursors near the end take this many messages between them, however busy the turn has been. */
const UNPACED_STEPS = 1024;
const MOST_READ_AHEAD_PAGES = 32;
/** What a stream's cursors may have read ahead between them. More would be evicted before it is used. */
const SHARE_OF_REPLAY_CACHE = 1 / 4;

/**
 * Runs the cursors of one stream that have something to do; the others cost nothing. Those near the end go first.
 * Those that are far behind share the time that the pacer gives to one long job, however many they are.
 */
export class Dispatcher {
  isStopped = false;
  /** Those with a consumer. */
  readonly cursors = new Set<Cursor>();
  private readonly runnable = new LinkedList<Cursor>();
  private readonly atEnd = new LinkedList<Cursor>();
  /** Far behind, and stopped by the pacer. */
  private readonly paced = new LinkedList<Cursor>();
  private awaitsTurn = false;
  private readonly log: StreamLog;
  private readonly places: Places;
  private readonly store: VhostStore;
  private readonly router: QueueServices['router'];

  constructor(log: StreamLog, places: Places, store: VhostStore, router: QueueServices['router']) {
    this.router = router;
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
      if (nextOffset !== UNKNOWN_OFFSET && (cursor.place?.firstBatch ?? 0) > this.store.committer.committed) {
        this.awaitPlace(cursor);
        continue;
      }
      const isBehind = nextOffset < this.log.pages.recentFromOffset && nextOffset < this.log.savedEndOffset;
      const stop = nextOffset === UNKNOWN_OFFSET ? 'blocked' : cursor.run(pacer, isBehind ? 0 : unpacedSteps);
      unpacedSteps -= cursor.nextOffset - nextOffset;
      cursor.state = stop === 'blocked' || stop === 'at-end' ? stop : 'waiting';
      if (stop === 'at-end') this.atEnd.push(cursor);
      else if (stop === 'paced' && isBehind) this.pace(cursor);
      else if (stop !== 'blocked') this.wait(cursor, stop);
      if (cursor.place && cursor.nextOffset !== nextOffset) this.places.save(cursor.place);
    }
    // Observers, such as the firehose, publish messages of their own about these deliveries.
    this.router.flush();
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

  private resume(cursor: Cursor): void {
    cursor.state = 'blocked';
    this.schedule(cursor);
    this.run();
  }

  private awaitPlace(cursor: Cursor): void {
    const { committer } = this.store;
    cursor.state = 'waiting';
    committer.whenCommitted(committer.pendingBatch, () => this.resume(cursor));
  }

  private pace(cursor: Cursor): void {
    this.paced.push(cursor);
    this.runPacedLater();
  }

  private runPacedLater(): void {
    if (this.awaitsTurn || !this.paced.first) return;
    const { tasks } = this.store.context;
    this.awaitsTurn = true;
    tasks.later(() => {
      for (let cursor = this.paced.first; cursor && !tasks.pacer.isDue(); cursor = this.paced.first) {
        this.paced.remove(cursor);
        this.resume(cursor);
      }
      this.awaitsTurn = false;
      this.runPacedLater();
    });
  }

  /** Kept out of `run`, because a function that contains a closure allocates on every call. */
  private wait(cursor: Cursor, stop: 'paced' | 'needs-load'): void {
    const { store } = this;
    const { tasks, replayCache } = store.context;
    const resume = (): void => this.resume(cursor);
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
