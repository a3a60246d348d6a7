import type { JsonValue } from '../../codec/field-values.ts';
import { KIND, keyOf, numberIn, under } from '../keys.ts';
import { decodeJson, encodeJson, scan } from '../records.ts';
import type { VhostStore } from '../vhost-store.ts';
import type { Definitions } from './definitions.ts';

/** A setting of one of a vhost's services, such as a shovel. The component names the service. */
export interface Parameter {
  readonly component: string;
  readonly name: string;
  readonly value: JsonValue;
}

/** Hears of a change in the turn that makes it. The value is undefined for a parameter that is deleted. */
export type ParameterListener = (name: string, value: JsonValue | undefined) => void;

const pathOf = (component: string, name: string): string => JSON.stringify([component, name]);

/** A vhost's stored parameters. A reply to a change waits for `definitions.saved()`. */
export class VhostParameters {
  private readonly byPath = new Map<string, { readonly id: number; readonly parameter: Parameter }>();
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
      this.byPath.set(pathOf(parameter.component, parameter.name), { id: numberIn(key, 0), parameter });
    });
  }

  all(): Parameter[] {
    return [...this.byPath.values()].map(({ parameter }) => parameter);
  }

  get(component: string, name: string): Parameter | undefined {
    return this.byPath.get(pathOf(component, name))?.parameter;
  }

  /** Setting the value that it has already is no change, so an import at each start restarts no service. */
  set({ component, name, value }: Parameter): void {
    const parameter = { component, name, value };
    const payload = encodeJson(parameter);
    const old = this.byPath.get(pathOf(component, name));
    if (old && encodeJson(old.parameter).equals(payload)) return;
    this.store.context.features.use('vhost-parameters');
    const id = old?.id ?? this.store.nextId();
    this.byPath.set(pathOf(component, name), { id, parameter });
    this.store.committer.put(keyOf(KIND.parameter, id), payload);
    this.changed(component, name, value);
  }

  /** Returns whether it existed. */
  delete(component: string, name: string): boolean {
    const old = this.byPath.get(pathOf(component, name));
    if (!old) return false;
    this.byPath.delete(pathOf(component, name));
    this.store.committer.delete(keyOf(KIND.parameter, old.id));
    this.changed(component, name, undefined);
    return true;
  }

  /** Reports later changes to one component's parameters, until the function that it returns is called. */
  watch(component: string, listener: ParameterListener): () => void {
    const watch = { component, listener };
    this.watches.add(watch);
    return () => void this.watches.delete(watch);
  }

  private changed(component: string, name: string, value: JsonValue | undefined): void {
    this.definitions.changed();
    for (const watch of this.watches) if (watch.component === component) watch.listener(name, value);
  }
}
