import { InvalidInput } from '../base/input.ts';
import { checkPassword } from '../broker/auth/passwords.ts';
import { checkName } from '../broker/auth/users.ts';
import type { Broker } from '../broker/broker.ts';
import type { VhostChanges } from '../broker/vhost/vhosts.ts';
import type { JsonValue } from '../codec/field-values.ts';
import * as inputs from '../model/inputs.ts';
import { LINK_COMPONENTS, SHOVEL } from '../model/links/components.ts';
import { homeVhostOf } from '../model/links/static-home.ts';
import { policyFromJson, vhostChanges } from './conversions.ts';
import type { VhostContents } from './dry-run.ts';
import * as entries from './entries.ts';
import { checkEntry, type DefinitionsFile, IMPORTED_HASH_PARAMETER } from './file.ts';
import type { Skipped } from './report.ts';

/** Global parameters that describe the broker which a file came from, and so are not imported. */
const SOURCE_PARAMETERS = ['internal_cluster_id', IMPORTED_HASH_PARAMETER];

type Sections = Pick<VhostContents, 'policies' | 'exchanges' | 'queues' | 'bindings' | 'parameters'>;

/** A file's entries, sorted by where they go. */
export class ImportPlan {
  readonly skipped: Skipped[] = [];
  readonly vhosts = new Map<string, VhostChanges>();
  readonly contents = new Map<string, Sections>();
  readonly permissions: (DefinitionsFile['permissions'][number] & { vhost: string })[];
  readonly topicPermissions: (DefinitionsFile['topic_permissions'][number] & { vhost: string })[];
  readonly globalParameters: DefinitionsFile['global_parameters'];
  private readonly broker: Broker;
  private readonly onlyVhost: string | undefined;

  constructor(broker: Broker, file: DefinitionsFile, onlyVhost: string | undefined) {
    this.broker = broker;
    this.onlyVhost = onlyVhost;
    for (const name of file.unknownSections)
      this.skipped.push({ kind: 'section', name, reason: 'its name is not known' });
    this.globalParameters = file.global_parameters.filter(({ name }) => !SOURCE_PARAMETERS.includes(name));
    for (const { name, password } of file.users) {
      checkEntry(`user ${JSON.stringify(name)}`, () => {
        checkName('user', name);
        checkPassword(broker.context.settings, password);
      });
    }
    for (const { name } of file.global_parameters) {
      checkEntry(`global parameter ${JSON.stringify(name)}`, () => checkName('parameter', name));
    }
    for (const { name, metadata = {}, limits = {}, ...given } of file.vhosts) {
      checkEntry(`vhost ${JSON.stringify(name)}`, () => checkName('vhost', name));
      this.vhosts.set(name, {
        ...vhostChanges(metadata),
        ...vhostChanges(given),
        ...(Object.keys(limits).length > 0 && { limits }),
      });
    }
    checkEntry('vhosts', () => broker.vhosts.checkRoomFor([...this.vhosts.keys()]));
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

  private willExist(vhost: string): boolean {
    return this.vhosts.has(vhost) || this.broker.vhosts.spec(vhost) !== undefined;
  }

  private isStaticShovel(vhost: string, name: string): boolean {
    const { staticShovels, defaultVhost } = this.broker.context.settings;
    const shovel = staticShovels?.find((each) => each.name === name);
    return shovel !== undefined && homeVhostOf(shovel, defaultVhost, (each) => this.willExist(each)) === vhost;
  }

  private vhostOf(kind: string, name: string, entry: { vhost?: string | undefined }): string {
    const vhost = this.onlyVhost ?? entry.vhost ?? this.broker.context.settings.defaultVhost;
    if (this.willExist(vhost)) return vhost;
    throw new InvalidInput(`${kind} '${name}': its vhost '${vhost}' neither exists nor is in the file`);
  }

  private contentsOf(kind: string, name: string, entry: { vhost?: string | undefined }): Sections {
    const vhost = this.vhostOf(kind, name, entry);
    const contents = this.contents.get(vhost) ?? {
      policies: [],
      exchanges: [],
      queues: [],
      bindings: [],
      parameters: [],
    };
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
    } else if (component === SHOVEL && this.isStaticShovel(vhost, name)) {
      this.skipped.push({ kind: component, name, vhost, reason: 'a static shovel in the configuration has that name' });
    } else if (LINK_COMPONENTS.includes(component)) {
      const creator = entry.creator === undefined ? undefined : { name: entry.creator };
      this.contentsOf('parameter', name, entry).parameters?.push({
        component,
        name,
        value: value as JsonValue,
        creator,
      });
    } else {
      this.skipped.push({ kind: component, name, vhost, reason: `${component} is not supported` });
    }
  }
}
