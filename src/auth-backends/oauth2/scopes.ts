/** Scopes of the form `permission:vhost/name/routing key`, in which `*` stands for any text. */
import { escapePattern } from '../../base/pattern.ts';
import { type Access, BaseAuthorizer, permissionName, type TopicAccess } from '../../broker/auth/authorizer.ts';
import type { Principal } from '../../broker/auth/backend.ts';
import type { ResourceKind } from '../../model/errors.ts';

/** What a token's principal carries. `variables` has the claims that the scopes name. */
export type TokenClaims = { readonly scopes: string[]; readonly variables: [name: string, value: string][] };

/** The literal texts before, between and after the wildcards. */
type Glob = readonly string[];

interface Grant {
  readonly access: Access;
  readonly name: Glob;
  /** A grant without a routing key allows no key of a topic exchange. */
  readonly routingKey: Glob | undefined;
}

const SCOPE = /^(configure|write|read):([^/]*)\/([^/]*)(?:\/([^/]*))?$/;
const VARIABLE = /\{([^{}*/]+)\}/g;
const REMEMBERED_NAMES = 1024;

export const isPermissionScope = (scope: string): boolean => SCOPE.test(scope);

export const variablesIn = (scope: string): string[] => [...scope.matchAll(VARIABLE)].map(([, name = '']) => name);

/** A variable's value is put in last, so that no `*`, `/` or `%` in a claim has a meaning. */
function globOf(pattern: string, variables: ReadonlyMap<string, string>): Glob {
  const expand = (piece: string, index: number): string => {
    const text = index % 2 === 0 ? decodeURIComponent(piece) : variables.get(piece);
    // An empty claim would turn `{team}*` into `*`.
    if (index % 2 === 1 && !text) throw new URIError(`no claim ${piece}`);
    return text ?? '';
  };
  return pattern.split('*').map((literal) => literal.split(VARIABLE).map(expand).join(''));
}

function matches(glob: Glob, text: string): boolean {
  const first = glob[0] as string;
  if (glob.length === 1) return text === first;
  if (!text.startsWith(first)) return false;
  let position = first.length;
  for (let index = 1; index < glob.length - 1; index++) {
    const literal = glob[index] as string;
    const found = text.indexOf(literal, position);
    if (found < 0) return false;
    position = found + literal.length;
  }
  const last = glob[glob.length - 1] as string;
  return text.length - last.length >= position && text.endsWith(last);
}

/** A scope with a broken escape, or with a variable that has no value, grants nothing. */
export function grantsIn(vhost: string, claims: TokenClaims): Grant[] {
  const variables = new Map([...claims.variables, ['vhost', vhost]]);
  return claims.scopes.flatMap((scope): Grant[] => {
    const [, access, vhostPattern = '', name = '', key] = SCOPE.exec(scope) ?? [];
    try {
      if (!matches(globOf(vhostPattern, variables), vhost)) return [];
      const routingKey = key === undefined ? undefined : globOf(key, variables);
      return [{ access: access as Access, name: globOf(name, variables), routingKey }];
    } catch (error) {
      if (error instanceof URIError) return [];
      throw error;
    }
  });
}

/** The grants of one access. It remembers which cover a name, since a publisher asks the same with every message. */
class Grants {
  private readonly byName = new Map<string, Grant[]>();
  private readonly all: readonly Grant[];

  constructor(grants: readonly Grant[], access: Access) {
    this.all = grants.filter((grant) => grant.access === access);
  }

  covering(name: string): readonly Grant[] {
    let grants = this.byName.get(name);
    if (!grants) {
      if (this.byName.size === REMEMBERED_NAMES) this.byName.clear();
      grants = this.all.filter((grant) => matches(grant.name, name));
      this.byName.set(name, grants);
    }
    return grants;
  }

  get pattern(): string {
    const sources = [...new Set(this.all.map(({ name }) => name.map(escapePattern).join('.*')))];
    return sources.includes('.*') ? '.*' : sources.map((source) => `^${source}$`).join('|');
  }
}

export class ScopeAuthorizer extends BaseAuthorizer {
  private readonly grants: Readonly<Record<Access, Grants>>;
  private readonly isImpersonator: boolean;

  constructor({ name, tags }: Principal, vhost: string, grants: readonly Grant[]) {
    super(name, vhost);
    this.isImpersonator = tags.includes('impersonator');
    this.grants = {
      configure: new Grants(grants, 'configure'),
      write: new Grants(grants, 'write'),
      read: new Grants(grants, 'read'),
    };
  }

  override mayImpersonate(): boolean {
    return this.isImpersonator;
  }

  override allows(access: Access, kind: ResourceKind, name: string): boolean {
    return this.grants[access].covering(permissionName(kind, name)).length > 0;
  }

  override restrictsTopics(exchange: string): boolean {
    const isOpen = ({ routingKey }: Grant): boolean => routingKey?.join('*') === '*' && routingKey.length === 2;
    return !(this.grants.read.covering(exchange).some(isOpen) && this.grants.write.covering(exchange).some(isOpen));
  }

  override allowsTopic(access: TopicAccess, exchange: string, key: string): boolean {
    for (const { routingKey } of this.grants[access].covering(exchange)) {
      if (routingKey && matches(routingKey, key)) return true;
    }
    return false;
  }

  patterns(): Record<Access, string> {
    const { configure, write, read } = this.grants;
    return { configure: configure.pattern, write: write.pattern, read: read.pattern };
  }
}
