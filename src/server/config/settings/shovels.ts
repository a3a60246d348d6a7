import { BadTerm, isAtom, isTuple, parseTermFile, type Term } from '../../../base/erlang-terms.ts';
import { decrypt, type Encryption } from '../encrypted-values.ts';
import { type ConfigOption, set } from '../setting.ts';
import * as value from '../values.ts';

/** A URI holds a password, so it is often `{encrypted, Text}`. */
function decrypted(term: Term, encryption: Encryption): Term {
  if (Array.isArray(term)) return term.map((member) => decrypted(member, encryption));
  if (!isTuple(term)) return term;
  const [tag, text] = term.tuple;
  if (isAtom(tag) && tag.atom === 'encrypted' && typeof text === 'string') return decrypt(text, encryption).term;
  return { tuple: term.tuple.map((member) => decrypted(member, encryption)) };
}

export const SHOVELS: readonly ConfigOption[] = [
  {
    keys: ['shovel.shovels.*'],
    plugin: 'rabbitmq_shovel',
    help: 'A [static shovel](shovels.md#static-shovels), as an Erlang term',
    read(text, name, { shovelTerms, encryption = {} }) {
      try {
        return { shovelTerms: { ...shovelTerms, [name]: decrypted(parseTermFile(`${text}.`), encryption) } };
      } catch (error) {
        throw error instanceof BadTerm ? new value.BadValue('it is not an Erlang term') : error;
      }
    },
  },
  {
    keys: ['shovel.topology.predeclared'],
    help: "The default of a shovel's `src-predeclared` and `dest-predeclared`",
    byDefault: 'false',
    read: set('shovelsPredeclared', value.boolean),
  },
];
