import { type Client, type Entry, EqualityFilter, NoSuchObjectError, type SearchOptions } from 'ldapts';
import { normalDn } from './templates.ts';

export type SearchScope = 'sub' | 'one';

export interface Search {
  readonly base: string;
  readonly scope: SearchScope;
  readonly attribute: string;
}

const MAX_NESTED_GROUPS = 1000;
/** LDAP's way to ask for no attribute at all. */
const NO_ATTRIBUTES = ['1.1'];

/** The searches that logins and queries need. Values go into filters as objects, so none is ever read as syntax. */
export class Directory {
  private client: Promise<Client> | undefined;
  private readonly open: () => Promise<Client>;

  /** `open` is called at the first search, since many queries need none. */
  constructor(open: () => Promise<Client>) {
    this.open = open;
  }

  async exists(dn: string): Promise<boolean> {
    return (await this.read(dn, {}))?.length === 1;
  }

  /** Undefined if there is no such entry, or it is hidden. */
  async hasValue(dn: string, attribute: string, value: string): Promise<boolean | undefined> {
    const entries = await this.read(dn, { filter: new EqualityFilter({ attribute, value }) });
    return entries && entries.length === 1;
  }

  async values(dn: string, attribute: string): Promise<string[]> {
    const entry = (await this.read(dn, { attributes: [attribute] }))?.[0] ?? {};
    return Object.entries(entry).flatMap(([name, values]) => (name === 'dn' ? [] : [values].flat().map(String)));
  }

  /** The DNs of the entries whose attribute has the value. */
  async find({ base, scope, attribute }: Search, value: string): Promise<string[]> {
    const entries = await this.search(base, { scope, filter: new EqualityFilter({ attribute, value }) });
    return entries.map(({ dn }) => dn);
  }

  /** Goes upwards from the member, through groups that may contain each other. */
  async isNestedMember(member: string, group: string, search: Search): Promise<boolean> {
    const wanted = normalDn(group);
    const reached = new Set([member]);
    for (const dn of reached) {
      const parents = await this.find(search, dn);
      if (parents.some((parent) => normalDn(parent) === wanted)) return true;
      for (const parent of parents) reached.add(parent);
      if (reached.size > MAX_NESTED_GROUPS) throw new Error(`the user is in more than ${MAX_NESTED_GROUPS} groups`);
    }
    return false;
  }

  private async read(dn: string, options: SearchOptions): Promise<Entry[] | undefined> {
    try {
      return await this.search(dn, { ...options, scope: 'base' });
    } catch (error) {
      if (error instanceof NoSuchObjectError) return undefined;
      throw error;
    }
  }

  private async search(base: string, options: SearchOptions): Promise<Entry[]> {
    this.client ??= this.open();
    return (await (await this.client).search(base, { attributes: NO_ATTRIBUTES, ...options })).searchEntries;
  }
}
