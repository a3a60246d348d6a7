import type { Clock } from '../base/clock.ts';
import type { BrokerSettings } from '../model/broker-settings.ts';
import { connectionError } from '../model/errors.ts';
import type { Message } from '../model/message.ts';
import type { StoreContext } from '../store/context.ts';

/** How `leveret/testing` watches and disturbs a broker. Nothing else sets these. */
export class Probes {
  /** This many of the next publishes are refused, as a full queue refuses them. */
  refusalsToCome = 0;
  /** Hears of each message that a queue takes. The message is borrowed. */
  onEnqueued: ((vhost: string, queue: string, message: Message) => void) | undefined = undefined;
}

/** Queues, exchanges, bindings and consumers cannot go to disk, and V8 ends a process whose heap they have filled. */
export class HeapRoom {
  isFull = false;

  checkRoomFor(what: string): void {
    if (this.isFull) throw connectionError('RESOURCE_ERROR', `no memory is left for another ${what}`);
  }
}

/** What all parts of one broker share. */
export interface BrokerContext extends StoreContext {
  readonly settings: BrokerSettings;
  /** The clock of TTLs, delays and retries. */
  readonly clock: Clock;
  readonly probes: Probes;
  readonly heapRoom: HeapRoom;
}
