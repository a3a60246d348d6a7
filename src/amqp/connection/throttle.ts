import type { Alarm, Alarms } from '../../broker/alarms.ts';
import { cutToShortString } from '../../codec/wire.ts';
import type { Committer } from '../../store/committer.ts';
import type { Transport } from './transport.ts';

/** Holds back a connection that publishes: while an alarm is raised, and while the disk is behind. */
export class Throttle {
  private hasPublished = false;
  private blocked = false;
  private awaitingDisk = false;
  private whenClear: (() => void)[] = [];
  private readonly transport: Transport;
  private readonly alarms: Alarms;
  private readonly committer: Committer;
  /** The client understands `connection.blocked`. */
  private readonly notifies: boolean;

  constructor(transport: Transport, alarms: Alarms, committer: Committer, notifies: boolean) {
    this.transport = transport;
    this.alarms = alarms;
    this.committer = committer;
    this.notifies = notifies;
  }

  get state(): 'running' | 'blocking' | 'blocked' {
    if (this.blocked) return 'blocked';
    return this.alarms.first ? 'blocking' : 'running';
  }

  /** Call as a publish begins. If there is a promise, the rest of the publish has to wait for it. */
  beforePublish(): Promise<void> | undefined {
    this.hasPublished = true;
    if (!this.alarms.first) return undefined;
    this.block(this.alarms.first);
    return new Promise((resolve) => this.whenClear.push(resolve));
  }

  afterPublish(): void {
    if (!this.committer.congested || this.awaitingDisk) return;
    this.awaitingDisk = true;
    this.transport.pause('disk');
    this.committer.whenRelieved(() => {
      this.awaitingDisk = false;
      this.transport.resume('disk');
    });
  }

  alarmsChanged(): void {
    // Low memory or disk concerns only the next publish. A failed commit holds up the confirms of earlier ones too.
    const failure = this.alarms.all().find(({ resource }) => resource === 'store');
    if (failure && this.hasPublished) {
      this.block(failure);
    } else if (!this.alarms.first && this.blocked) {
      this.blocked = false;
      if (this.notifies) this.transport.send(0, 'connection.unblocked', {});
      for (const resolve of this.whenClear.splice(0)) resolve();
    }
  }

  private block({ reason }: Alarm): void {
    if (this.blocked) return;
    this.blocked = true;
    if (this.notifies) this.transport.send(0, 'connection.blocked', { reason: cutToShortString(reason) });
  }
}
