import type { JsonValue } from '../../codec/field-values.ts';
import { KIND, keyOf, numberIn, under } from '../keys.ts';
import { decodeJson, encodeJson, scan } from '../records.ts';
import type { VhostStore } from '../vhost-store.ts';
import type { Definitions } from './definitions.ts';

/** The user whose rights a service has. One from a definitions file has only a name, which is that of a stored user. */
export interface Creator {
  readonly name: string;
  readonly tags?: readonly string[];
  readonly backend?: string;
  readonly claims?: JsonValue;
}

/** A setting of one of a vhost's services, such as a shovel. The component names the service. */
export interface Parameter {
  readonly component: string;
  readonly name: string;
  readonly value: JsonValue;
  /** Undefined for the operator. */
  readonly creator?: Creator | undefined;
}

/** Hears of a change in the turn that makes it. The value is undefined for a parameter that is deleted. */
export type ParameterListener = (name: string, value: JsonValue | undefined, user: string | undefined) => void;

interface Stored {
  readonly id: number;
  readonly parameter: Parameter;
}

/** A vhost's stored parameters. A reply to a change waits for `definitions.saved()`. */
export class VhostParameters {
  private readonly byComponent = new Map<string, Map<string, Stored>>();
  private readonly watches = new Set<{ readonly component: string; readonly listener: ParameterListener }>();
  private readonly store: VhostStore;
  private readonly definitions: Pick<Definitions, 'changed'>;

  constructor(store: VhostStore, definitions: Pick<Definitions, 'changed'>) {
    this.store = store;
    this.definitions = definitions;
  }

  load(): Promise<void> {
    return scan(this.store.keyspace, under(keyOf(KIND.parameter)), (key, payload) => {
      const parameter = decodeJson<Parameter>(payload);
      this.remember(numberIn(key, 0), parameter);
    });
  }

  all(): Parameter[] {
    return [...this.byComponent.keys()].flatMap((component) => this.of(component));
  }

  of(component: string): Parameter[] {
    return [...(this.byComponent.get(component)?.values() ?? [])].map(({ parameter }) => parameter);
  }

  get(component: string, name: string): Parameter | undefined {
    return this.byComponent.get(component)?.get(name)?.parameter;
  }

  /** Setting the value that it has already is no change, so an import at each start restarts no service. */
  set({ component, name, value, creator }: Parameter): void {
    const parameter = { component, name, value, ...(creator && { creator }) };
    const payload = encodeJson(parameter);
    const old = this.byComponent.get(component)?.get(name);
    if (old && encodeJson(old.parameter).equals(payload)) return;
    this.store.context.features.use('vhost-parameters');
    const id = old?.id ?? this.store.nextId();
    this.remember(id, parameter);
    this.store.committer.put(keyOf(KIND.parameter, id), payload);
    this.changed(component, name, value, creator?.name ?? '');
  }

  /** Returns whether it existed. */
  delete(component: string, name: string, user?: string): boolean {
    const old = this.byComponent.get(component)?.get(name);
    if (!old) return false;
    this.byComponent.get(component)?.delete(name);
    this.store.committer.delete(keyOf(KIND.parameter, old.id));
    this.changed(component, name, undefined, user);
    return true;
  }

  /** Reports later changes to one component's parameters, until the function that it returns is called. */
  watch(component: string, listener: ParameterListener): () => void {
    const watch = { component, listener };
    this.watches.add(watch);
    return () => void this.watches.delete(watch);
  }

  private remember(id: number, parameter: Parameter): void {
    const byName = this.byComponent.get(parameter.component) ?? new Map<string, Stored>();
    this.byComponent.set(parameter.component, byName.set(parameter.name, { id, parameter }));
  }

  private changed(component: string, name: string, value: JsonValue | undefined, user: string | undefined): void {
    this.definitions.changed();
    for (const watch of this.watches) if (watch.component === component) watch.listener(name, value, user);
  }
}
