import { Deque } from '../../../base/deque.ts';
import type { Alarm, Alarms } from '../../../broker/node/alarms.ts';
import type { Vhost } from '../../../broker/vhost/vhost.ts';
import { cutToShortString } from '../../../codec/wire.ts';
import type { Committer } from '../../../store/commit/committer.ts';
import type { Transport } from './transport.ts';

/** One read from a socket can hold thousands of publishes, and each can go to thousands of queues. */
const COPIES_PER_TURN = 32_768;

/** Holds back a connection that publishes: during an alarm, while the disk is behind, and when it has had its turn. */
export class Throttle {
  private hasPublished = false;
  private blocked = false;
  private awaitingDisk = false;
  /** It has made its share of copies, and waits for the next turn. */
  private resting = false;
  private copiesLeft = 0;
  /** The vhost's `wideCopies` as the latest publish began. */
  private copiesBefore = 0;
  /** One for each channel that waits to go on with a publish. */
  private readonly waiting = new Deque<() => void>();
  private readonly transport: Transport;
  private readonly alarms: Alarms;
  private readonly vhost: Vhost;
  private readonly committer: Committer;
  /** The client understands `connection.blocked`. */
  private readonly notifies: boolean;

  constructor(transport: Transport, alarms: Alarms, vhost: Vhost, notifies: boolean) {
    this.transport = transport;
    this.alarms = alarms;
    this.vhost = vhost;
    this.committer = vhost.store.committer;
    this.notifies = notifies;
  }

  get state(): 'running' | 'blocking' | 'blocked' {
    if (this.blocked) return 'blocked';
    return this.alarms.first ? 'blocking' : 'running';
  }

  /** Call as a publish begins. If there is a promise, the rest of the publish has to wait for it. */
  beforePublish(): Promise<void> | undefined {
    this.hasPublished = true;
    this.copiesBefore = this.vhost.router.wideCopies;
    if (this.alarms.first) this.block(this.alarms.first);
    // The socket is not read during a rest, but the frames of a channel that was held still come.
    else if (!this.resting) return undefined;
    return new Promise((resolve) => this.waiting.push(resolve));
  }

  afterPublish(): void {
    if (this.vhost.router.wideCopies !== this.copiesBefore) this.countCopies();
    if (!this.committer.congested || this.awaitingDisk) return;
    this.awaitingDisk = true;
    this.transport.pause('disk');
    this.committer.onDrain(() => {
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
      this.vhost.context.tasks.track(this.wakeChannels());
    }
  }

  private countCopies(): void {
    const { router, context } = this.vhost;
    this.copiesLeft -= router.wideCopies - this.copiesBefore;
    this.copiesBefore = router.wideCopies;
    if (this.copiesLeft > 0 || this.resting) return;
    this.resting = true;
    // The more there are, the smaller the share, so that a turn hardly grows with their number.
    const share = COPIES_PER_TURN / ++router.restingPublishers;
    this.transport.pause('turn');
    context.tasks.soon(() => {
      router.restingPublishers--;
      this.resting = false;
      this.copiesLeft = share;
      this.transport.resume('turn');
      context.tasks.track(this.wakeChannels());
    });
  }

  /** One by one, since each may use up the turn. */
  private async wakeChannels(): Promise<void> {
    while (this.waiting.size > 0 && !this.resting && !this.blocked) {
      this.copiesBefore = this.vhost.router.wideCopies;
      this.waiting.shift()?.();
      // The channel's reaction is queued already, so it runs before this goes on.
      await Promise.resolve();
    }
  }

  private block({ reason }: Alarm): void {
    if (this.blocked) return;
    this.blocked = true;
    if (this.notifies) this.transport.send(0, 'connection.blocked', { reason: cutToShortString(reason) });
  }
}
