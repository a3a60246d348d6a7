import { Deque } from '../../base/deque.ts';
import type { Tasks } from '../../base/tasks.ts';
import type { Committer } from '../../store/commit/committer.ts';
import type { Alarm, Alarms } from '../node/alarms.ts';

export type ThrottleReason = 'disk' | 'turn';

/** The side of a connection from which publishes come. */
export interface ThrottledInput {
  /** Nothing more is read until each reason has been resumed. */
  pause(reason: ThrottleReason): void;
  resume(reason: ThrottleReason): void;
  /** An alarm holds up its publishes, or with undefined no longer does. */
  blocked(reason: string | undefined): void;
}

/** Holds back a client that publishes: during an alarm, while the disk is behind, and when it has had its turn. */
export class Throttle {
  private hasPublished = false;
  private isBlocked = false;
  private awaitsDisk = false;
  private awaitsTurn = false;
  /** One for each session that waits to go on with a publish. */
  private readonly waiting = new Deque<() => void>();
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
    else if (!this.awaitsTurn) return undefined;
    return new Promise((resolve) => this.waiting.push(resolve));
  }

  /** One read from a socket can hold thousands of publishes, and each can make thousands of `wideCopies`. */
  afterPublish(wideCopies: number): void {
    if ((wideCopies > 0 && this.tasks.pacer.isDue()) || this.committer.wantsTurn()) this.awaitTurn();
    if (this.committer.congested) this.awaitDisk();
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

  private awaitDisk(): void {
    if (this.awaitsDisk) return;
    this.awaitsDisk = true;
    this.input.pause('disk');
    this.committer.onDrain(() => {
      this.awaitsDisk = false;
      this.input.resume('disk');
    });
  }

  private awaitTurn(): void {
    if (this.awaitsTurn) return;
    this.awaitsTurn = true;
    this.input.pause('turn');
    this.tasks.later(() => {
      this.awaitsTurn = false;
      this.input.resume('turn');
      this.tasks.track(this.wakeSessions());
    });
  }

  /** One by one, since each may use up the turn. */
  private async wakeSessions(): Promise<void> {
    while (this.waiting.size > 0 && !this.awaitsTurn && !this.isBlocked) {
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
