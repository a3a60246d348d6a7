/** An import checks the whole file before it changes anything. It adds and updates, and never deletes. */

import { InvalidInput } from '../base/json.ts';
import { checkName } from '../broker/auth/users.ts';
import type { Broker } from '../broker/broker.ts';
import type { VhostChanges } from '../broker/vhost/vhosts.ts';
import type { JsonValue } from '../codec/field-values.ts';
import * as inputs from '../model/inputs.ts';
import { WriteConflict } from '../store/metadata/metadata-store.ts';
import { checkContents, declareContents, type Skipped, type VhostContents } from './contents.ts';
import { policyFromJson, userChanges, vhostChanges } from './conversions.ts';
import * as entries from './entries.ts';
import { checkEntry, type DefinitionsFile, IMPORTED_HASH_PARAMETER } from './file.ts';

export interface ImportReport {
  skipped: Skipped[];
}

/** What an import asks of the node that owns a vhost. */
export interface ImportQuestion {
  readonly kind: 'check' | 'declare';
  readonly contents: VhostContents;
}

export interface ImportOptions {
  /** Runs `here` if this node owns the vhost, and otherwise puts the question to the node that does. */
  atOwner<Result>(vhost: string, question: ImportQuestion, here: () => Promise<Result>): Promise<Result>;
  /** Puts everything into this vhost, and leaves out what belongs to none. */
  readonly vhost?: string | undefined;
}

const BROKER_WIDE = { users: [], vhosts: [], permissions: [], topic_permissions: [], global_parameters: [] };

/** A file's entries, sorted by where they go. */
class Plan {
  readonly skipped: Skipped[] = [];
  readonly vhosts = new Map<string, VhostChanges>();
  readonly contents = new Map<string, Pick<VhostContents, 'policies' | 'exchanges' | 'queues' | 'bindings'>>();
  readonly permissions: (DefinitionsFile['permissions'][number] & { vhost: string })[];
  readonly topicPermissions: (DefinitionsFile['topic_permissions'][number] & { vhost: string })[];
  private readonly broker: Broker;
  private readonly onlyVhost: string | undefined;

  constructor(broker: Broker, file: DefinitionsFile, onlyVhost: string | undefined) {
    this.broker = broker;
    this.onlyVhost = onlyVhost;
    for (const { name } of file.users) checkEntry(`user ${JSON.stringify(name)}`, () => checkName('user', name));
    for (const { name } of file.global_parameters) {
      checkEntry(`global parameter ${JSON.stringify(name)}`, () => checkName('parameter', name));
    }
    for (const { name, metadata = {}, ...given } of file.vhosts) {
      checkEntry(`vhost ${JSON.stringify(name)}`, () => checkName('vhost', name));
      this.vhosts.set(name, { ...vhostChanges(metadata), ...vhostChanges(given) });
    }
    const users = new Set([...file.users, ...broker.users.all()].map(({ name }) => name));
    this.permissions = this.grants('permission', file.permissions, users);
    this.topicPermissions = this.grants('topic permission', file.topic_permissions, users);

    for (const entry of file.parameters) this.addParameter(entry);
    for (const entry of file.policies) {
      this.contentsOf('policy', entry.name, entry).policies.push(policyFromJson(entry.name, false, entry));
    }
    for (const entry of file.exchanges) this.contentsOf('exchange', entry.name, entry).exchanges.push(entry);
    for (const entry of file.queues) this.contentsOf('queue', entry.name, entry).queues.push(entry);
    for (const entry of file.bindings) this.contentsOf('binding from', entry.source, entry).bindings.push(entry);
  }

  private vhostOf(kind: string, name: string, entry: { vhost?: string | undefined }): string {
    const vhost = this.onlyVhost ?? entry.vhost ?? this.broker.context.settings.defaultVhost;
    if (this.vhosts.has(vhost) || this.broker.vhosts.spec(vhost)) return vhost;
    throw new InvalidInput(`${kind} '${name}': its vhost '${vhost}' neither exists nor is in the file`);
  }

  private contentsOf(
    kind: string,
    name: string,
    entry: { vhost?: string | undefined },
  ): Omit<VhostContents, 'vhost' | 'defaultQueueType' | 'maxQueues'> {
    const vhost = this.vhostOf(kind, name, entry);
    const contents = this.contents.get(vhost) ?? { policies: [], exchanges: [], queues: [], bindings: [] };
    this.contents.set(vhost, contents);
    return contents;
  }

  private grants<Grant extends { user: string; vhost?: string | undefined }>(
    kind: string,
    grants: Grant[],
    users: ReadonlySet<string>,
  ): (Grant & { vhost: string })[] {
    return grants.flatMap((grant) => {
      const vhost = this.vhostOf(`${kind} of`, grant.user, grant);
      if (users.has(grant.user)) return [{ ...grant, vhost }];
      this.skipped.push({ kind, name: grant.user, vhost, reason: 'there is no such user' });
      return [];
    });
  }

  private addParameter(entry: DefinitionsFile['parameters'][number]): void {
    const { component, name, value } = entry;
    const vhost = this.vhostOf('parameter', name, entry);
    const subject = `parameter '${name}' of ${component} in vhost '${vhost}': `;
    if (component === 'vhost-limits') {
      const limits = inputs.validate(inputs.table.pipe(entries.vhostLimits), value, subject);
      this.vhosts.set(vhost, { ...this.vhosts.get(vhost), limits });
    } else if (component === 'operator_policy') {
      const policy = policyFromJson(name, true, inputs.validate(entries.policy, value, subject));
      this.contentsOf('parameter', name, entry).policies.push(policy);
    } else {
      this.skipped.push({ kind: component, name, vhost, reason: `${component} is not supported` });
    }
  }
}

async function writeMetadata(broker: Broker, file: DefinitionsFile, plan: Plan): Promise<void> {
  const { users, vhosts, permissions, globalParameters } = broker;
  // All in one turn, and so in one commit.
  const arrivals = [...plan.vhosts].map(([name, changes]) => vhosts.put(name, changes));
  for (const { name, limits, ...given } of file.users) {
    users.put(name, { ...userChanges(given, users.get(name)), ...(limits && { limits }) });
  }
  for (const grant of plan.permissions) permissions.set(grant);
  for (const grant of plan.topicPermissions) permissions.setForTopic(grant);
  for (const { name, value } of file.global_parameters) {
    // This one identifies the cluster that the file came from.
    if (name !== 'internal_cluster_id' && name !== IMPORTED_HASH_PARAMETER)
      globalParameters.set([name], { name, value: value as JsonValue });
  }
  await Promise.all([...arrivals, broker.saved()]);
}

/** An import can be repeated, so it goes after another node's change. Nodes that start together all bring one. */
async function changeMetadata(broker: Broker, file: DefinitionsFile, plan: Plan): Promise<void> {
  try {
    await broker.change(() => writeMetadata(broker, file, plan));
  } catch (error) {
    if (!(error instanceof WriteConflict)) throw error;
    await changeMetadata(broker, file, plan);
  }
}

/** Resolves when all is on disk. For an invalid file it throws an InvalidInput that names the entry. */
export async function importDefinitions(
  broker: Broker,
  given: DefinitionsFile,
  options: ImportOptions,
): Promise<ImportReport> {
  const { settings, log } = broker.context;
  const file = options.vhost === undefined ? given : { ...given, ...BROKER_WIDE };
  const plan = new Plan(broker, file, options.vhost);
  let { skipped } = plan;

  const checked: VhostContents[] = [];
  for (const [vhost, sections] of plan.contents) {
    const current = broker.vhosts.spec(vhost);
    const { defaultQueueType = settings.defaultQueueType, limits } = { ...current, ...plan.vhosts.get(vhost) };
    const contents = { ...sections, vhost, defaultQueueType, maxQueues: limits?.['max-queues'] ?? -1 };
    const here = (): ReturnType<typeof checkContents> => checkContents(broker, contents);
    const result = await (current ? options.atOwner(vhost, { kind: 'check', contents }, here) : here());
    checked.push(result.contents);
    skipped = skipped.concat(result.skipped);
  }

  await changeMetadata(broker, file, plan);
  for (const contents of checked) {
    await options.atOwner(contents.vhost, { kind: 'declare', contents }, () => declareContents(broker, contents));
  }
  for (const entry of skipped) log.warn({ skipped: entry }, 'A definition was skipped');
  return { skipped };
}
