import { randomUUID } from 'node:crypto';
import { type JsonValue, tableFromJson } from '../../codec/field-values.ts';
import { AmqpError, VhostNotServed } from '../../model/errors.ts';
import type { PolicySpec } from '../../model/policy.ts';
import type { MetadataStore, MetadataTable } from '../../store/metadata/metadata-store.ts';
import type { Parameter } from '../../store/metadata/parameters.ts';
import { OPERATOR } from '../auth/authorizer.ts';
import { creatorAfterImport } from '../auth/link-creators.ts';
import type { BindingRequest } from '../topology/bindings.ts';
import type { ExchangeRequest, QueueRequest } from '../topology/declaration-rules.ts';
import type { Vhost } from './vhost.ts';

type AsJson<Kind, Request> = Omit<Request, 'arguments'> & {
  readonly kind: Kind;
  readonly arguments: Readonly<Record<string, JsonValue>>;
};

/** One thing that an import adds to a vhost. It is stored as JSON. */
export type Declaration =
  | { readonly kind: 'policy'; readonly policy: PolicySpec }
  | { readonly kind: 'parameter'; readonly parameter: Parameter }
  | AsJson<'exchange', ExchangeRequest>
  | AsJson<'queue', QueueRequest & { readonly isPaused?: true }>
  | AsJson<'binding', BindingRequest>;

interface ImportPart {
  readonly vhost: string;
  readonly importId: string;
  readonly offset: number;
  readonly declarations: readonly Declaration[];
}

/** What passed an import's check and was refused later, because the heap filled or a client was quicker. */
export interface Refusals {
  readonly count: number;
  readonly firstCause: string;
}

const DECLARATIONS_PER_RECORD = 500;

/** Ids sort by time, so that imports are finished in the order in which they came. */
export const newImportId = (): string => `${new Date().toISOString()} ${randomUUID()}`;

const pathOf = ({ vhost, importId, offset }: ImportPart): string[] => [vhost, importId, String(offset)];

/**
 * Makes an import survive a crash. No commit spans the metadata and a vhost, so what the import adds to each vhost is
 * stored in the metadata, in the commit that holds its users. The vhost's owner declares it and then deletes the
 * records. If the owner or the importing node dies first, whichever node serves the vhost next finds them.
 */
export class PendingImports {
  private readonly table: MetadataTable<ImportPart>;
  private readonly metadata: MetadataStore;
  private readonly latestRun = new WeakMap<Vhost, Promise<unknown>>();
  /** By import and vhost, until the importer asks. */
  private readonly refusals = new Map<string, Refusals>();

  constructor(metadata: MetadataStore) {
    this.table = metadata.table('pendingImport');
    this.metadata = metadata;
  }

  add(importId: string, vhost: string, all: readonly Declaration[]): void {
    for (let offset = 0; offset < all.length; offset += DECLARATIONS_PER_RECORD) {
      const part = { vhost, importId, offset, declarations: all.slice(offset, offset + DECLARATIONS_PER_RECORD) };
      this.table.set(pathOf(part), part);
    }
  }

  discard(vhost: string): void {
    for (const part of this.partsOf(vhost)) this.table.delete(...pathOf(part));
  }

  /** Resolves when the vhost has stored all that was pending for it. */
  async finish(vhost: Vhost, importId: string): Promise<Refusals | undefined> {
    await this.inTurn(vhost);
    const key = `${importId} ${vhost.name}`;
    const refusals = this.refusals.get(key);
    this.refusals.delete(key);
    return refusals;
  }

  /** As `finish`, for an import whose caller may be gone. It never rejects: the records stay for the next attempt. */
  async resume(vhost: Vhost): Promise<void> {
    if (this.partsOf(vhost.name).length === 0) return;
    await this.inTurn(vhost).catch((error: Error) => {
      vhost.context.log.warn({ vhost: vhost.name, cause: error.message }, 'An import is not finished yet');
    });
  }

  private partsOf(vhost: string): ImportPart[] {
    const parts = this.table.values().filter((part) => part.vhost === vhost);
    return parts.sort((a, b) => (a.importId === b.importId ? a.offset - b.offset : a.importId < b.importId ? -1 : 1));
  }

  private inTurn(vhost: Vhost): Promise<void> {
    const run = Promise.allSettled([this.latestRun.get(vhost)]).then(() => this.declareAll(vhost));
    this.latestRun.set(vhost, run);
    return run;
  }

  private async declareAll(vhost: Vhost): Promise<void> {
    const parts = this.partsOf(vhost.name);
    // The vhost must store nothing of an import that a crash could still erase from the metadata.
    await this.metadata.committer.whenDurable();
    const policyRounds = new Set<Promise<void> | undefined>();
    for (const { importId, declarations } of parts) {
      await vhost.tasks.pacer.each(declarations, (declaration) => {
        if (vhost.stopping) throw new VhostNotServed(vhost.name);
        try {
          policyRounds.add(declare(vhost, declaration));
        } catch (error) {
          if (!(error instanceof AmqpError)) throw error;
          this.noteRefusal(vhost, importId, error.detail);
        }
      });
    }
    await Promise.all([...policyRounds, vhost.definitions.saved()]);
    for (const part of parts) this.table.delete(...pathOf(part));
    await this.metadata.committer.whenDurable();
  }

  private noteRefusal({ name, context }: Vhost, importId: string, cause: string): void {
    const key = `${importId} ${name}`;
    const { count = 0, firstCause = cause } = this.refusals.get(key) ?? {};
    if (count === 0) context.log.error({ vhost: name, cause }, 'Part of an import could not be declared');
    this.refusals.set(key, { count: count + 1, firstCause });
  }
}

/** A policy holds for new queues at once. The promise resolves when it has reached the others. */
function declare(vhost: Vhost, declaration: Declaration): Promise<void> | undefined {
  if (declaration.kind === 'policy') return vhost.policies.set(declaration.policy);
  if (declaration.kind === 'parameter') {
    const { parameter } = declaration;
    const stored = vhost.parameters.get(parameter.component, parameter.name);
    return void vhost.parameters.set({ ...parameter, creator: creatorAfterImport(parameter.creator, stored?.creator) });
  }
  const request = { ...declaration, arguments: tableFromJson(declaration.arguments) };
  if (request.kind === 'exchange') vhost.exchanges.declare(OPERATOR, { ...request, ignoresLimit: true });
  else if (request.kind === 'queue') vhost.queues.declare(OPERATOR, { ...request, ignoresQueueLimit: true });
  else vhost.bindings.bind(OPERATOR, request);
  if (request.kind === 'queue' && request.isPaused) vhost.queues.setPaused(OPERATOR, request.name, true);
  return undefined;
}
