import { randomUUID } from 'node:crypto';
import type { Clock, Timer } from '../../base/clock.ts';
import type { Observers } from './observers.ts';
import type { Watch } from './watch.ts';

/** A watcher that has not asked for this long has left. */
const IDLE_MS = 30_000;
/** Each costs time for every message, so a further one ends the user's oldest. */
const MOST_PER_USER = 4;

interface Entry {
  readonly watch: Watch;
  readonly user: string;
  expiry: Timer;
}

/** The watches of one vhost. Each is seen only by the user who began it. */
export class Watches {
  private readonly byId = new Map<string, Entry>();
  private readonly observers: Observers;
  private readonly clock: Clock;

  constructor(observers: Observers, clock: Clock) {
    this.observers = observers;
    this.clock = clock;
  }

  /** Returns its id. */
  begin(watch: Watch, user: string): string {
    const own = [...this.byId].filter(([, entry]) => entry.user === user);
    for (const [oldId] of own.slice(0, 1 - MOST_PER_USER)) this.end(oldId);
    const id = randomUUID();
    this.byId.set(id, { watch, user, expiry: this.expiryOf(id) });
    this.observers.add(watch);
    return id;
  }

  /** Also keeps it from ending. */
  find(id: string, user: string): Watch | undefined {
    const entry = this.byId.get(id);
    if (entry?.user !== user) return undefined;
    entry.expiry.cancel();
    entry.expiry = this.expiryOf(id);
    return entry.watch;
  }

  end(id: string): void {
    const entry = this.byId.get(id);
    if (!entry) return;
    entry.expiry.cancel();
    this.byId.delete(id);
    this.observers.remove(entry.watch);
  }

  private expiryOf(id: string): Timer {
    return this.clock.at(this.clock.now() + IDLE_MS, () => this.end(id));
  }
}
