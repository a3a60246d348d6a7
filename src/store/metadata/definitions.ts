import { decodeTable, EMPTY_TABLE, encodeTable, type FieldTable } from '../../codec/field-table.ts';
import type { QueueType } from '../../model/broker-settings.ts';
import type { ResourceKind } from '../../model/errors.ts';
import type { ExchangeType } from '../../model/exchange-settings.ts';
import type { PolicySpec } from '../../model/policy.ts';
import { KIND, keyOf, numberIn, under } from '../keys.ts';
import { decodeJson, encodeJson, scan } from '../records.ts';
import type { VhostStore } from '../vhost-store.ts';

export type Definition =
  | ({ readonly kind: 'policy' } & PolicySpec)
  | {
      readonly kind: 'exchange';
      readonly name: string;
      readonly type: ExchangeType;
      readonly autoDelete: boolean;
      readonly internal: boolean;
      readonly arguments: FieldTable;
    }
  | {
      readonly kind: 'queue';
      readonly name: string;
      readonly type: QueueType;
      readonly isPaused?: true;
      readonly autoDelete: boolean;
      readonly arguments: FieldTable;
    }
  | {
      readonly kind: 'binding';
      readonly source: string;
      readonly destinationKind: ResourceKind;
      readonly destination: string;
      readonly routingKey: string;
      readonly arguments: FieldTable;
    };

/** Keeps a batch to some thousands of definitions, since the engine takes them all in one turn. */
const CHANGE_WEIGHT_BYTES = 1024;

const DEFINITION_KINDS: readonly unknown[] = ['policy', 'exchange', 'queue', 'binding'] satisfies Definition['kind'][];

/** Throws for a kind that this release does not know, which would otherwise be lost without a word. */
export function decodeDefinition(payload: Buffer): Definition {
  const stored = decodeJson<{ kind: string; arguments?: string }>(payload);
  if (!DEFINITION_KINDS.includes(stored.kind)) throw new SyntaxError(`no definition is of the kind ${stored.kind}`);
  const table = stored.arguments ? decodeTable(Buffer.from(stored.arguments, 'base64')) : EMPTY_TABLE;
  return (stored.arguments === undefined ? stored : { ...stored, arguments: table }) as Definition;
}

/** A vhost's durable topology and policies: one JSON record each, with arguments as the base64 of their table. */
export class Definitions {
  private lastChange = 0;
  private readonly store: VhostStore;

  constructor(store: VhostStore) {
    this.store = store;
  }

  /** Visits them in the order of their ids, so a binding comes after what it binds. */
  load(visit: (id: number, definition: Definition) => void): Promise<void> {
    return scan(this.store.keyspace, under(keyOf(KIND.definition)), (key, payload) =>
      visit(numberIn(key, 0), decodeDefinition(payload)),
    );
  }

  put(id: number, definition: Definition): void {
    const stored =
      'arguments' in definition
        ? {
            ...definition,
            arguments: definition.arguments.size ? encodeTable(definition.arguments).toString('base64') : '',
          }
        : definition;
    this.store.committer.put(keyOf(KIND.definition, id), encodeJson(stored));
    this.changed();
  }

  delete(id: number): void {
    this.store.committer.delete(keyOf(KIND.definition, id));
    this.changed();
  }

  /** Notes a change that replies must wait for, as they do for a definition. */
  changed(): void {
    this.store.committer.weigh(CHANGE_WEIGHT_BYTES);
    this.lastChange = this.store.committer.pendingBatch;
  }

  /** Undefined if every change is on disk already. */
  saved(): Promise<void> | undefined {
    const { committer } = this.store;
    return this.lastChange > committer.committed ? committer.whenDurable(this.lastChange) : undefined;
  }
}
