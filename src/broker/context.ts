import type { BrokerSettings } from '../model/broker-settings.ts';
import { connectionError } from '../model/errors.ts';
import type { StoreContext } from '../store/context.ts';
import type { Events } from './events.ts';
import type { Alarms } from './node/alarms.ts';
import type { ObjectLimits } from './node/object-limits.ts';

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
  readonly events: Events;
  readonly alarms: Alarms;
  readonly heapRoom: HeapRoom;
  readonly objectLimits: ObjectLimits;
}
