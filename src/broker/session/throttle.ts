import { Deque } from '../../base/deque.ts';
import type { Tasks } from '../../base/tasks.ts';
import type { Committer } from '../../store/commit/committer.ts';
import type { Alarm, Alarms } from '../node/alarms.ts';

export type ThrottleReason = 'disk' | 'turn';

/** Node reads up to 2 MB from a socket in one turn. A client gets at least this much work done, and then asks the pacer. */
const LEAST_WORK_PER_TURN = 1024;

/** The side of a connection from which publishes come. */
export interface ThrottledInput {
  /** Nothing more is read until each reason has been resumed. */
  pause(reason: ThrottleReason): void;
  resume(reason: ThrottleReason): void;
  /** An alarm holds up its publishes, or with undefined no longer does. */
  blocked(reason: string | undefined): void;
}

/** Holds back a client when it has had its turn and, if it publishes, during an alarm and while the disk is behind. */
export class Throttle {
  private hasPublished = false;
  private isBlocked = false;
  private awaitsDisk = false;
  private work = 0;
  /** How many jobs have to end before it gets its next turn. */
  private turnHolds = 0;
  /** One for each session that waits to go on with a publish. */
  private readonly waiting = new Deque<() => void>();
  private readonly awaitingTurn: (() => void)[] = [];
  private readonly input: ThrottledInput;
  private readonly alarms: Alarms;
  private readonly committer: Committer;
  private readonly tasks: Tasks;

  constructor(input: ThrottledInput, alarms: Alarms, committer: Committer, tasks: Tasks) {
    this.input = input;
    this.alarms = alarms;
    this.committer = committer;
    this.tasks = tasks;
  }

  get state(): 'running' | 'blocking' | 'blocked' {
    if (this.isBlocked) return 'blocked';
    return this.alarms.first ? 'blocking' : 'running';
  }

  /** Call as a publish begins. If there is a promise, the rest of the publish has to wait for it. */
  beforePublish(): Promise<void> | undefined {
    this.hasPublished = true;
    if (this.alarms.first) this.block(this.alarms.first);
    // The socket is not read until the next turn, but the frames of a channel that was held still come.
    else if (this.turnHolds === 0) return undefined;
    return new Promise((resolve) => this.waiting.push(resolve));
  }

  /** As `afterWork`, for a request that may write and does not wait for its commit. */
  afterWrite(work: number): void {
    if (this.committer.wantsTurn()) this.endTurn();
    else this.afterWork(work);
    if (this.committer.congested) this.awaitDisk();
  }

  /** Call after a request whose cost its size does not show. */
  afterWork(work: number): void {
    this.work += work;
    if (this.work < LEAST_WORK_PER_TURN) return;
    this.work = 0;
    if (this.tasks.pacer.mustRest()) this.endTurn();
  }

  /** Reads no further request, so that none sees a long job half done. Returns the function that ends the wait. */
  hold(): () => void {
    this.turnHolds++;
    this.input.pause('turn');
    return () => {
      if (--this.turnHolds > 0) return;
      this.input.resume('turn');
      for (const resolve of this.awaitingTurn.splice(0)) resolve();
      this.tasks.track(this.wakeSessions());
    };
  }

  /** For a request that has been read already. If there is a promise, the client is on `hold` until it resolves. */
  nextTurn(): Promise<void> | undefined {
    return this.turnHolds === 0 ? undefined : new Promise((resolve) => this.awaitingTurn.push(resolve));
  }

  alarmsChanged(): void {
    // Low memory or disk concerns only the next publish. A failed commit holds up the confirms of earlier ones too.
    const failure = this.alarms.all().find(({ resource }) => resource === 'store');
    if (failure && this.hasPublished) {
      this.block(failure);
    } else if (!this.alarms.first && this.isBlocked) {
      this.isBlocked = false;
      this.input.blocked(undefined);
      this.tasks.track(this.wakeSessions());
    }
  }

  private endTurn(): void {
    this.tasks.later(this.hold());
  }

  private awaitDisk(): void {
    if (this.awaitsDisk) return;
    this.awaitsDisk = true;
    this.input.pause('disk');
    this.committer.onDrain(() => {
      this.awaitsDisk = false;
      this.input.resume('disk');
    });
  }

  /** One by one, since each may use up the turn. */
  private async wakeSessions(): Promise<void> {
    while (this.waiting.size > 0 && this.turnHolds === 0 && !this.isBlocked) {
      this.waiting.shift()?.();
      // The session's reaction is queued already, so it runs before this goes on.
      await Promise.resolve();
    }
  }

  private block({ reason }: Alarm): void {
    if (this.isBlocked) return;
    this.isBlocked = true;
    this.input.blocked(reason);
  }
}
