/** The second syntax's commands that need no broker: those for its own file, and the hashing of a password. */

import { existsSync } from 'node:fs';
import { hashPassword } from '../../broker/auth/passwords.ts';
import { readTextFile } from '../../server/config/conf-file.ts';
import { oneOf } from '../../server/config/values.ts';
import { attempt } from '../../server/operator-error.ts';
import { parseOption, passwordFrom } from '../ctl/command.ts';
import { CtlFailure } from '../ctl/failure.ts';
import { print } from '../ctl/output.ts';
import { writePrivateFile } from '../ctl/private-file.ts';
import { printable } from '../printable.ts';
import { type Action, type Fields, type Invocation, required } from './action.ts';
import { configPathOf, sectionsOf, settingsIn } from './connection.ts';

/** The file's key for each field. */
const KEYS: Fields = {
  ...{ host: 'hostname', port: 'port', base_uri: 'base_uri', path_prefix: 'path_prefix', scheme: 'scheme' },
  ...{ username: 'username', password: 'password', vhost: 'virtual_host', use_tls: 'tls' },
  tls_ca_cert_file: 'ca_certificate_bundle_path',
  tls_cert_file: 'client_certificate_file_path',
  tls_key_file: 'client_private_key_file_path',
};

function linesFor({ fields, vhost }: Invocation): Map<string, string> {
  const given: Readonly<Record<string, string | undefined>> = { ...fields, vhost };
  return new Map(
    Object.entries(KEYS).flatMap(([field, key]) => {
      const text = given[field];
      if (text === undefined) return [];
      return [[key, `${key} = ${/^(port|tls)$/.test(key) && /^\w+$/.test(text) ? text : JSON.stringify(text)}\n`]];
    }),
  );
}

/** `change` gets the node's section, if the file has one, and gives the text in its place. The rest stays as it is. */
const editing = (
  change: (section: string | undefined, given: Invocation) => string,
  optional: Fields = {},
): Action => ({
  isLocal: true,
  optional: {
    ...Object.fromEntries(Object.keys(optional).map((name) => [name, undefined])),
    node: 'default',
    create_file_if_missing: undefined,
  },
  async run(given) {
    const path = configPathOf(given.options);
    const isNew = given.fields.create_file_if_missing === 'true' && !existsSync(path);
    const sections = sectionsOf(isNew ? '' : readTextFile(path));
    const own = sections.find(({ name }) => name === given.fields.node);
    const changed = change(own?.text, given);
    const texts = own
      ? sections.map((each) => (each === own ? changed : each.text))
      : [...sections.map(({ text }) => text), changed];
    attempt(`write ${path}`, () =>
      writePrivateFile(path, texts.map((text) => text && `${text.trimEnd()}\n\n`).join('')),
    );
    given.printer.note(`${path} updated`);
  },
});

function updatedSection(section: string | undefined, given: Invocation): string {
  const lines = linesFor(given);
  const heading = `[${required(given.fields, 'node').replace(/^.*[^\w-].*$/s, (name) => JSON.stringify(name))}]`;
  const kept = (section ?? heading)
    .split('\n')
    .filter((line) => !lines.has(/\w+/.exec(line.replace(/[#[].*/, ''))?.[0] ?? ''));
  return `${kept.join('\n').trimEnd()}\n${[...lines.values()].join('')}`;
}

const ALGORITHMS = { sha256: 'rabbit_password_hashing_sha256', sha512: 'rabbit_password_hashing_sha512' } as const;

export const LOCAL_ACTIONS: Readonly<Record<string, Action>> = {
  'config_file show_path': { isLocal: true, run: async ({ options }) => print([printable(configPathOf(options))]) },
  'config_file show': {
    isLocal: true,
    optional: { reveal_passwords: undefined },
    async run({ options, fields, printer }) {
      const nodes = sectionsOf(readTextFile(configPathOf(options))).flatMap(({ name, text }) => {
        const { password, ...settings } = settingsIn(text);
        return name === undefined
          ? []
          : { name, ...settings, password: fields.reveal_passwords === 'true' ? password : password && '********' };
      });
      printer.list(nodes, []);
    },
  },
  'config_file add_node': editing((section, given) => {
    if (section !== undefined) throw new CtlFailure('refused', 'the file has that node already; use update_node');
    return updatedSection(section, given);
  }, KEYS),
  'config_file update_node': editing(updatedSection, KEYS),
  'config_file delete_node': editing(() => ''),
  'passwords salt_and_hash': {
    isLocal: true,
    optional: { hashing_algorithm: 'sha256' },
    takesWords: true,
    async run({ fields, words, printer }) {
      const algorithm = parseOption('hashing-algorithm', required(fields, 'hashing_algorithm'), oneOf(ALGORITHMS));
      printer.list([{ password_hash: hashPassword(await passwordFrom(words[0]), algorithm).passwordHash }], []);
    },
  },
};
