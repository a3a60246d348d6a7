import type { Tasks } from '../../base/tasks.ts';
import type { Committer } from './committer.ts';

/** Paces a vhost's derived work, such as dead letters and due delays: by the broker's pacer, and by its disk. */
export class WritePacer {
  /** The jobs that wait, while one has taken precedence. */
  private postponed: (() => void)[] | undefined = undefined;
  private readonly tasks: Tasks;
  private readonly committer: Committer;

  constructor(tasks: Tasks, committer: Committer) {
    this.tasks = tasks;
    this.committer = committer;
  }

  /** Whether the next step should be left for `later`. `work` is as for `Pacer.isDue`. */
  mustWait(work: number): boolean {
    return this.tasks.pacer.isDue(work) || this.committer.congested || this.postponed !== undefined;
  }

  /** As `mustWait`, for an asynchronous job whose steps may be of any size. */
  mustRest(): boolean {
    return this.tasks.pacer.mustRest() || this.committer.congested;
  }

  later(job: () => void): void {
    if (this.postponed) this.postponed.push(job);
    else this.whenWritable(job);
  }

  /** For an asynchronous job. Rejects if the vhost is lost meanwhile. */
  async rest(): Promise<void> {
    do await (this.committer.congested ? this.committer.whenDurable() : this.tasks.pacer.rest());
    while (this.postponed);
  }

  /** Repeats the step, in later turns, until it returns true. The other jobs wait for that. One job at a time may do this. */
  takePrecedence(step: () => boolean): void {
    const postponed: (() => void)[] = [];
    const run = (): void => {
      while (!step()) {
        if (!this.tasks.pacer.mustRest() && !this.committer.congested) continue;
        this.whenWritable(run);
        return;
      }
      this.postponed = undefined;
      // The job that gave rise to this one was the first to wait. It goes last, or it could starve the others.
      for (const job of postponed.reverse()) this.whenWritable(job);
    };
    this.postponed = postponed;
    this.whenWritable(run);
  }

  /** Calls back at once unless a job has precedence. */
  afterPrecedence(callback: () => void): void {
    if (this.postponed) this.postponed.push(callback);
    else callback();
  }

  private whenWritable(job: () => void): void {
    this.committer.onDrain(() => this.tasks.later(job));
  }
}
