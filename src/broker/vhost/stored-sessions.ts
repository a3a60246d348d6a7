import type { Batch } from '../../store/commit/batch.ts';
import type { BatchSource } from '../../store/commit/committer.ts';
import { KIND, keyOf, numberIn, under } from '../../store/keys.ts';
import { decodeJson, encodeJson, scan } from '../../store/records.ts';
import type { VhostStore } from '../../store/vhost-store.ts';

/** Keeps the state of a vhost's MQTT sessions, as JSON that only the protocol reads. */
export class StoredSessions<State> implements BatchSource {
  /** By id. The state is asked for when the commit is built, and undefined erases it. */
  private readonly unwritten = new Map<number, () => State | undefined>();
  private readonly store: VhostStore;

  constructor(store: VhostStore) {
    this.store = store;
  }

  load(visit: (id: number, state: State) => void): Promise<void> {
    return scan(this.store.keyspace, under(keyOf(KIND.mqttSession)), (key, payload) => {
      visit(numberIn(key, 0), decodeJson<State>(payload));
    });
  }

  nextId(): number {
    return this.store.nextId();
  }

  /** Puts the session's state into the commit that holds the other changes of this turn. */
  changed(id: number, state: () => State | undefined): void {
    this.unwritten.set(id, state);
    this.store.committer.include(this);
  }

  writeTo(batch: Batch): void {
    for (const [id, read] of this.unwritten) {
      const [key, state] = [keyOf(KIND.mqttSession, id), read()];
      if (state === undefined) batch.delete(key);
      else batch.put(key, encodeJson(state));
    }
    this.unwritten.clear();
  }
}
