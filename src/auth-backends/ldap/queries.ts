/** Compiles RabbitMQ's LDAP queries from Erlang terms, so that a fault in one is found at the start. */
import { formatTerm, isAtom, isTuple, type Term } from '../../base/erlang-terms.ts';
import { compilePattern } from '../../base/pattern.ts';
import { BadBackendConfig, errorText } from '../context.ts';
import type { Directory, SearchScope } from './directory.ts';
import { fill, fillDn, fillRegex, type Variables } from './templates.ts';

export interface Inquiry {
  readonly variables: Variables & { readonly user_dn: string };
  readonly directory: Directory;
}

/** Undefined where a `for` has no branch or a group does not exist. That refuses, and `not` does not turn it round. */
export type Query = (inquiry: Inquiry) => Promise<boolean | undefined>;
type Texts = (inquiry: Inquiry) => Promise<string[]>;

const SCOPES: Readonly<Record<string, SearchScope>> = {
  subtree: 'sub',
  single_level: 'one',
  singlelevel: 'one',
  one_level: 'one',
  onelevel: 'one',
};

function refuse(expected: string, term: Term | undefined): never {
  throw new BadBackendConfig(`expected ${expected}, found ${term === undefined ? 'nothing' : formatTerm(term)}`);
}

const stringIn = (term: Term | undefined): string => (typeof term === 'string' ? term : refuse('a string', term));
const wordIn = (term: Term | undefined): string => (isAtom(term) ? term.atom : stringIn(term));
const listIn = (term: Term | undefined): Term[] => (Array.isArray(term) ? term : refuse('a list', term));

function tupleIn(term: Term | undefined, expected: string, minSize: number, maxSize = minSize): Term[] {
  const isFitting = isTuple(term) && term.tuple.length >= minSize && term.tuple.length <= maxSize;
  return isFitting ? term.tuple : refuse(expected, term);
}

export class QueryCompiler {
  /** Whether any query so far searches the directory. */
  readsDirectory = false;
  private readonly groupBase: string | undefined;

  constructor(groupBase: string | undefined) {
    this.groupBase = groupBase;
  }

  tags(term: Term): [tag: string, query: Query][] {
    return listIn(term).map((entry) => {
      const [tag, query] = tupleIn(entry, '{Tag, Query}', 2);
      return [wordIn(tag), this.query(query)];
    });
  }

  query(term: Term | undefined): Query {
    const [form] = tupleIn(term, 'a query such as {constant, true}', 2, 4);
    const parts = (shape: string, min: number, max = min): Term[] => tupleIn(term, shape, min + 1, max + 1).slice(1);
    switch (isAtom(form) && form.atom) {
      case 'constant': {
        const [value] = parts('{constant, Bool}', 1);
        if (!isAtom(value) || !/^(true|false)$/.test(value.atom)) refuse('true or false', value);
        return async () => value.atom === 'true';
      }
      case 'exists': {
        const dn = this.dn(parts('{exists, Pattern}', 1)[0]);
        return ({ variables, directory }) => directory.exists(fillDn(dn, variables));
      }
      case 'in_group': {
        const [group, attribute = 'member'] = parts('{in_group, Pattern, Attribute}', 1, 2);
        const [dn, name] = [this.dn(group), stringIn(attribute)];
        return ({ variables, directory }) => directory.hasValue(fillDn(dn, variables), name, variables.user_dn);
      }
      case 'in_group_nested':
        return this.nestedGroup(parts('{in_group_nested, Pattern, Attribute, Scope}', 1, 3));
      case 'for':
        return this.branches(listIn(parts('{for, [{Name, Value, Query}]}', 1)[0]));
      case 'equals': {
        const [left, right] = parts('{equals, Text, Text}', 2);
        return compare(this.texts(left, fill), this.texts(right, fill), (text, other) => text === other);
      }
      case 'match':
        return this.match(parts('{match, Text, Pattern}', 2));
      case 'not': {
        const inner = this.query(parts("{'not', Query}", 1)[0]);
        return (inquiry) => inner(inquiry).then((holds) => (holds === undefined ? undefined : !holds));
      }
      case 'and':
        return this.junction(listIn(parts("{'and', [Query]}", 1)[0]), false);
      case 'or':
        return this.junction(listIn(parts("{'or', [Query]}", 1)[0]), true);
      default:
        return refuse('constant, exists, in_group, in_group_nested, for, equals, match, and, or or not', form);
    }
  }

  private dn(term: Term | undefined): string {
    this.readsDirectory = true;
    return stringIn(term);
  }

  private nestedGroup([group, attribute = 'member', scopeTerm = { atom: 'subtree' }]: Term[]): Query {
    const { groupBase: base } = this;
    if (base === undefined) throw new BadBackendConfig('in_group_nested needs auth_ldap.group_lookup_base');
    const scope = SCOPES[wordIn(scopeTerm)] ?? refuse('subtree or single_level', scopeTerm);
    const [dn, search] = [this.dn(group), { base, scope, attribute: stringIn(attribute) }];
    return ({ variables, directory }) => directory.isNestedMember(variables.user_dn, fillDn(dn, variables), search);
  }

  private branches(terms: Term[]): Query {
    const branches = terms.map((branch) => {
      const [name, value, query] = tupleIn(branch, '{Name, Value, Query}', 3);
      return { name: wordIn(name), value: wordIn(value), query: this.query(query) };
    });
    return async (inquiry) => {
      const branch = branches.find(({ name, value }) => (inquiry.variables[name] ?? value) === value);
      return branch && inquiry.variables[branch.name] !== undefined ? branch.query(inquiry) : undefined;
    };
  }

  private match([text, pattern]: Term[]): Query {
    const patterns = this.texts(pattern, fillRegex, (source) => {
      try {
        compilePattern(source.replace(/\$\{\w+\}/g, 'x'));
      } catch (error) {
        refuse(`a regular expression (${errorText(error)})`, source);
      }
    });
    return compare(this.texts(text, fill), patterns, (value, source) => compilePattern(source).test(value));
  }

  /** `decisive` is the answer that ends it early: true for `or`, false for `and`. */
  private junction(terms: Term[], decisive: boolean): Query {
    const queries = terms.map((term) => this.query(term));
    return async (inquiry) => {
      let isOpen = false;
      for (const query of queries) {
        const holds = await query(inquiry);
        if (holds === decisive) return decisive;
        isOpen ||= holds === undefined;
      }
      return isOpen ? undefined : !decisive;
    };
  }

  private texts(term: Term | undefined, fillIn: typeof fillRegex, check?: (pattern: string) => void): Texts {
    const expected = '{string, Pattern} or {attribute, Pattern, Name}';
    const [form, pattern, name] = typeof term === 'string' ? ['string', term] : tupleIn(term, expected, 2, 3);
    if (wordIn(form) === 'attribute') {
      const [dn, attribute] = [this.dn(pattern), stringIn(name)];
      return ({ variables, directory }) => directory.values(fillDn(dn, variables), attribute);
    }
    const template = wordIn(form) === 'string' && name === undefined ? stringIn(pattern) : refuse(expected, term);
    check?.(template);
    return async ({ variables }) => [fillIn(template, variables)];
  }
}

/** An attribute may have several values, and one that fits is enough. */
function compare(left: Texts, right: Texts, fits: (left: string, right: string) => boolean): Query {
  return async (inquiry) => {
    const [lefts, rights] = [await left(inquiry), await right(inquiry)];
    return lefts.some((one) => rights.some((other) => fits(one, other)));
  };
}
