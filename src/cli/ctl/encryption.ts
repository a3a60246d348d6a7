/** Commands for encrypted values of the configuration. They need no broker. */
import { text } from 'node:stream/consumers';
import { termToBinary } from '../../base/erlang-binary.ts';
import { BadTerm, formatTerm, parseTerm } from '../../base/erlang-terms.ts';
import {
  CIPHERS,
  decrypt,
  ENCRYPTED_PREFIX,
  type Encryption,
  encrypt,
  HASHES,
  parseIterations,
} from '../../server/config/encrypted-values.ts';
import { oneOf, type Parse } from '../../server/config/values.ts';
import { type Context, type CtlCommand, parseOption } from './command.ts';
import { CtlFailure } from './failure.ts';

function encryptionOf({ option }: Context, passphrase: string): Encryption {
  const read = <Value>(name: string, parse: Parse<Value>): Value | undefined => {
    const given = option(name);
    return given === undefined ? undefined : parseOption(name, given, parse);
  };
  const [cipher, hash] = [read('cipher', oneOf(CIPHERS)), read('hash', oneOf(HASHES))];
  return { passphrase, cipher, hash, iterations: read('iterations', parseIterations) };
}

function converter(name: string, help: string, convert: (value: string, encryption: Encryption) => string): CtlCommand {
  return {
    usage: `${name} [value] [passphrase]`,
    help: `${help}\nWhat is left off the command line is read from standard input, a line each.`,
    options: {
      '--cipher <cipher>': 'One of list_ciphers (default: aes_128_cbc)',
      '--hash <hash>': 'One of list_hashes (default: sha256)',
      '--iterations <count>': 'The rounds that derive the key (default: 1)',
    },
    async run(context, ...given) {
      const lines = given.length >= 2 || process.stdin.isTTY ? [] : (await text(process.stdin)).split(/\r?\n/);
      const [value, passphrase] = [...given, ...lines];
      if (!value || !passphrase) throw new CtlFailure('usage', 'give a value and a passphrase');
      const result = convert(value, encryptionOf(context, passphrase));
      context.out.data(result, { value: result });
    },
  };
}

function sealed(value: string, encryption: Encryption): string {
  try {
    return encrypt(termToBinary(parseTerm(value), value.trimStart().startsWith('<<')), encryption);
  } catch (error) {
    if (!(error instanceof BadTerm)) throw error;
    throw new CtlFailure('usage', `give the value as an Erlang term, such as '<<"secret">>': ${error.message}`);
  }
}

/** Accepts what either of the two commands that encrypt has printed. */
function opened(value: string, encryption: Encryption): string {
  const base64 = /"(.*)"/s.exec(value)?.[1] ?? value.replace(ENCRYPTED_PREFIX, '');
  const { term, isBinary } = decrypt(base64, encryption);
  return isBinary ? `<<${formatTerm(term)}>>` : formatTerm(term);
}

const names = (usage: string, help: string, table: object): CtlCommand => ({
  usage,
  help,
  run: async ({ out }) => out.data(Object.keys(table), Object.keys(table)),
});

export const ENCRYPTION_COMMANDS: readonly CtlCommand[] = [
  converter('encode', 'Encrypt a value for advanced.config', (...given) => `{encrypted,<<"${sealed(...given)}">>}`),
  converter('decode', 'Decrypt a value of advanced.config', opened),
  converter(
    'encrypt_conf_value',
    'Encrypt a value for rabbitmq.conf',
    (...given) => ENCRYPTED_PREFIX + sealed(...given),
  ),
  converter('decrypt_conf_value', 'Decrypt a value of rabbitmq.conf', opened),
  names('list_ciphers', 'List the ciphers for encrypted values', CIPHERS),
  names('list_hashes', 'List the hash functions for encrypted values', HASHES),
];
