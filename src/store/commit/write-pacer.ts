import { Deque } from '../../base/deque.ts';
import type { Tasks } from '../../base/tasks.ts';
import type { Committer } from './committer.ts';

/** Paces a vhost's derived work, such as dead letters and due delays: by the broker's pacer, and by its disk. */
export class WritePacer {
  private isHeld = false;
  /** The job that is running had its turn before the hold began. */
  private isExempt = false;
  private holdsEnded = 0;
  /** The jobs that wait for a hold to end, oldest first. */
  private readonly postponed = new Deque<() => void>();
  /** Those that had read and then found the turn used up. They go first, or the same job would overtake them each time. */
  private readonly overtaken = new Deque<() => void>();
  private readonly tasks: Tasks;
  private readonly committer: Committer;

  constructor(tasks: Tasks, committer: Committer) {
    this.tasks = tasks;
    this.committer = committer;
  }

  /** Whether the next step should be left for `later`. `work` is as for `Pacer.isDue`. */
  mustWait(work: number): boolean {
    return this.tasks.pacer.isDue(work) || this.committer.congested || (this.isHeld && !this.isExempt);
  }

  /** As `mustWait`, for an asynchronous job whose steps may be of any size. */
  mustRest(): boolean {
    return this.tasks.pacer.mustRest() || this.committer.congested;
  }

  later(job: () => void): void {
    if (!this.isHeld) this.whenWritable(job);
    else if (this.isExempt) this.overtaken.push(job);
    else this.postponed.push(job);
  }

  /** For an asynchronous job. Rejects if the vhost is lost meanwhile. */
  async rest(): Promise<void> {
    const { holdsEnded } = this;
    do await (this.committer.congested ? this.committer.whenDurable() : this.tasks.pacer.rest());
    while (this.isHeld && this.holdsEnded === holdsEnded);
  }

  /** Makes all jobs wait until the callback that `until` is given. It does nothing while they wait already. */
  hold(until: (callback: () => void) => void): void {
    this.isExempt = false;
    if (this.isHeld) return;
    this.isHeld = true;
    until(() => this.whenWritable(() => this.endHold()));
  }

  /**
   * For a job that has to read first. A hold that begins during the read does not stop what this returns, unless the job
   * asks for one itself. Otherwise each fan-out could evict what was read, and the job would never get further.
   */
  keepingTurn(job: () => void): () => void {
    if (this.isHeld) return job;
    return () => {
      this.isExempt = true;
      try {
        job();
      } finally {
        this.isExempt = false;
      }
    };
  }

  /** As `later`, whatever holds the other jobs. */
  whenWritable(job: () => void): void {
    this.committer.onDrain(() => this.tasks.later(job));
  }

  /** The oldest jobs run in this very turn, or a steady stream of holds could keep them waiting for ever. */
  private endHold(): void {
    this.isHeld = false;
    this.holdsEnded++;
    while (!this.isHeld) {
      const job = this.overtaken.shift() ?? this.postponed.shift();
      if (!job) return;
      if (this.mustRest()) this.whenWritable(job);
      else this.tasks.now(job);
    }
  }
}
