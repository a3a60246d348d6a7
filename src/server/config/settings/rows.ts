/** Settings that fill one object of the configuration, written without their keys' common start. */
import type { ConfigOption, ServeConfig } from '../setting.ts';
import type { Parse } from '../values.ts';

export interface Row<Section> extends Pick<ConfigOption, 'help' | 'byDefault'> {
  readonly keys: readonly string[];
  /** `name` is what the `*` of the row's own key stood for. */
  readonly read: (text: string, name: string, earlier: Section) => Section;
}

type FieldOf<Value> = {
  [Field in keyof ServeConfig]-?: Value extends ServeConfig[Field] ? Field : never;
}[keyof ServeConfig];

export function row<Section, Field extends keyof Section>(
  keys: string | readonly string[],
  help: string,
  field: Field,
  parse: Parse<Section[Field]>,
  byDefault?: string | number,
): Row<Section> {
  return { keys: [keys].flat(), help, byDefault, read: (text) => ({ [field]: parse(text) }) as Section };
}

/** A key with a `*`, whose values are kept by what that stood for. Numbers come out in their order. */
export function rowByName<Section>(
  key: string,
  help: string,
  field: keyof Section,
  parse: Parse<string> = String,
): Row<Section> {
  const read: Row<Section>['read'] = (text, name, earlier) =>
    ({ [field]: { ...earlier[field], [name]: parse(text) } }) as Section;
  return { keys: [key], help, read };
}

/** The rows of an object that is a field of another. */
export function nested<Outer, Field extends keyof Outer>(
  prefix: string,
  field: Field,
  rows: readonly Row<NonNullable<Outer[Field]>>[],
): Row<Outer>[] {
  return rows.map(({ keys, read, ...rest }) => ({
    ...rest,
    keys: keys.map((key) => prefix + key),
    read(text, name, outer) {
      const earlier = (outer[field] ?? {}) as NonNullable<Outer[Field]>;
      return { [field]: { ...earlier, ...read(text, name, earlier) } } as Outer;
    },
  }));
}

export const section = <Field extends keyof ServeConfig>(
  prefix: string,
  field: Field,
  rows: readonly Row<NonNullable<ServeConfig[Field]>>[],
): ConfigOption[] => nested<ServeConfig, Field>(prefix, field, rows);

/** As `section`, for any number of objects, which the `*` of the prefix names. */
export function namedSections<Section extends object>(
  prefix: string,
  field: FieldOf<Record<string, Section>>,
  rows: readonly Row<Section>[],
): ConfigOption[] {
  return rows.map(({ keys, read, ...rest }) => ({
    ...rest,
    keys: keys.map((key) => prefix + key),
    read(text, name, config, innerName = '') {
      const all = (config[field] ?? {}) as Record<string, Section>;
      const earlier = (Object.hasOwn(all, name) ? all[name] : {}) as Section;
      return { [field]: { ...all, [name]: { ...earlier, ...read(text, innerName, earlier) } } };
    },
  }));
}
