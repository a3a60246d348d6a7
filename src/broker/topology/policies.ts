import { yieldTurn } from '../../base/clock.ts';
import { compilePattern } from '../../base/pattern.ts';
import type { FieldTable } from '../../codec/field-table.ts';
import { EXCHANGE_SETTINGS, type ExchangeSettings } from '../../model/exchange-settings.ts';
import {
  type CompiledPolicy,
  checkPolicy,
  choosePolicy,
  outranks,
  type PolicySpec,
  type PolicySubject,
} from '../../model/policy.ts';
import { type QueueSettings, settingsTableOf } from '../../model/queue-settings.ts';
import { resolveSettings, type SettingSources } from '../../model/settings.ts';
import type { QueueSpec } from '../../queue/queue.ts';
import type { Definitions } from '../../store/metadata/definitions.ts';
import type { VhostStore } from '../../store/vhost-store.ts';
import type { Topology } from './topology.ts';

interface Policy extends CompiledPolicy {
  readonly id: number;
}

interface Resolved extends SettingSources {
  readonly type: QueueSpec['type'];
  readonly settings: QueueSettings;
}

interface Named {
  readonly name: string;
  readonly arguments: FieldTable;
}

/** A vhost's policies and operator policies. Which one applies is worked out when asked, and kept nowhere. */
export class Policies {
  /** Highest priority first. */
  private policies: Policy[] = [];
  private nextRound: Promise<void> | undefined = undefined;
  /** The latest settings for each table of arguments, so that queues that are alike share them. */
  private readonly resolved = new WeakMap<FieldTable, Resolved>();
  private readonly topology: Topology;
  private readonly definitions: Definitions;
  private readonly store: VhostStore;

  constructor(topology: Topology, definitions: Definitions, store: VhostStore) {
    this.topology = topology;
    this.definitions = definitions;
    this.store = store;
  }

  all(): PolicySpec[] {
    return this.policies.map(({ spec }) => spec);
  }

  get(name: string, operator: boolean): PolicySpec | undefined {
    return this.find(name, operator)?.spec;
  }

  applyingTo(name: string, subject: PolicySubject, operator: boolean): PolicySpec | undefined {
    return choosePolicy(this.policies, name, subject, operator);
  }

  /** The policies as they would be with this one set. */
  with(draft: CompiledPolicy): CompiledPolicy[] {
    const replaced = this.find(draft.spec.name, draft.spec.operator);
    return [...this.policies.filter((policy) => policy !== replaced), draft];
  }

  sourcesFor(owner: Named, subject: PolicySubject): SettingSources {
    return {
      arguments: owner.arguments,
      policy: this.applyingTo(owner.name, subject, false)?.definition,
      operatorPolicy: this.applyingTo(owner.name, subject, true)?.definition,
    };
  }

  queueSettings(queue: QueueSpec): QueueSettings {
    const { type } = queue;
    const sources = this.sourcesFor(queue, type);
    const known = this.resolved.get(queue.arguments);
    const hasSamePolicies = known?.policy === sources.policy && known?.operatorPolicy === sources.operatorPolicy;
    if (known?.type === type && hasSamePolicies) return known.settings;
    const settings = resolveSettings(settingsTableOf(type), sources) as QueueSettings;
    this.resolved.set(queue.arguments, { ...sources, type, settings });
    return settings;
  }

  exchangeSettings(exchange: Named): ExchangeSettings {
    return resolveSettings(EXCHANGE_SETTINGS, this.sourcesFor(exchange, 'exchange'));
  }

  /** Throws a 406 at once for an invalid policy. Resolves when the policy has reached every queue and exchange. */
  set(spec: PolicySpec, user?: string): Promise<void> {
    const pattern = checkPolicy(spec);
    const id = this.find(spec.name, spec.operator)?.id ?? this.store.nextId();
    this.insert({ id, spec, pattern });
    this.definitions.put(id, { kind: 'policy', ...spec });
    this.topology.announce({ type: 'policy.set', policy: spec, user });
    return this.apply();
  }

  delete(name: string, operator: boolean, user?: string): Promise<void> {
    const policy = this.find(name, operator);
    if (!policy) return Promise.resolve();
    this.policies = this.policies.filter((other) => other !== policy);
    this.definitions.delete(policy.id);
    this.topology.announce({ type: 'policy.cleared', policy: policy.spec, user });
    return this.apply();
  }

  restore(id: number, spec: PolicySpec): void {
    this.insert({ id, spec, pattern: compilePattern(spec.pattern) });
  }

  private find(name: string, operator: boolean): Policy | undefined {
    return this.policies.find(({ spec }) => spec.name === name && spec.operator === operator);
  }

  private insert(policy: Policy): void {
    this.policies = [...this.policies.filter(({ id }) => id !== policy.id), policy].sort((a, b) =>
      outranks(a.spec, b.spec) ? -1 : 1,
    );
  }

  /** The changes of one turn share a round, so an import of many policies visits each queue once. */
  private apply(): Promise<void> {
    if (!this.nextRound) {
      this.nextRound = this.round();
      this.store.context.tasks.track(this.nextRound);
    }
    return this.nextRound;
  }

  private async round(): Promise<void> {
    await yieldTurn();
    this.nextRound = undefined;
    const { topology, store } = this;
    const { pacer } = store.context.tasks;
    for (const owner of [...topology.exchanges.values(), ...topology.queues.values()]) {
      if (pacer.mustRest()) await pacer.rest();
      if (store.closed) return;
      if ('configure' in owner) {
        owner.configure(this.queueSettings(owner));
      } else {
        owner.settings = this.exchangeSettings(owner);
        topology.version++;
      }
    }
  }
}
