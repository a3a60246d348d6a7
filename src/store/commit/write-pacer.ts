import type { Tasks } from '../../base/tasks.ts';
import type { Committer } from './committer.ts';

/** Paces a vhost's derived work, such as dead letters and due delays: by the broker's pacer, and by its disk. */
export class WritePacer {
  private readonly tasks: Tasks;
  private readonly committer: Committer;

  constructor(tasks: Tasks, committer: Committer) {
    this.tasks = tasks;
    this.committer = committer;
  }

  /** Whether the next step should be left for `later`. `work` is as for `Pacer.isDue`. */
  mustWait(work: number): boolean {
    return this.tasks.pacer.isDue(work) || this.committer.congested;
  }

  /** As `mustWait`, for an asynchronous job whose steps may be of any size. */
  mustRest(): boolean {
    return this.tasks.pacer.mustRest() || this.committer.congested;
  }

  later(job: () => void): void {
    this.committer.onDrain(() => this.tasks.later(job));
  }

  /** For an asynchronous job. Rejects if the vhost is lost meanwhile. */
  rest(): Promise<void> {
    return this.committer.congested ? this.committer.whenDurable() : this.tasks.pacer.rest();
  }
}
