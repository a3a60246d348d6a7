/** The options that both syntaxes put before the command, their variables, and `~/.rabbitmqadmin.conf`. */
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { type Environment, readTextFile } from '../../server/config/conf-file.ts';
import { formatAddress, MANAGEMENT_PORT } from '../../server/config/server-config.ts';
import { boolean, port } from '../../server/config/values.ts';
import { attempt } from '../../server/operator-error.ts';
import { CtlFailure } from '../ctl/failure.ts';
import { parseUrl, type Target, targetOf } from '../ctl/target.ts';
import type { Fields } from './action.ts';

/** By name: its letter, if it has one. */
export const OPTIONS: Readonly<Record<string, string | undefined>> = {
  ...{ config: 'c', node: 'N', host: 'H', port: 'P', base_uri: 'U', vhost: 'V', username: 'u', password: 'p' },
  ...{ ssl: 's', ssl_insecure: 'k', timeout: 't', quiet: 'q', verbose: 'v', help: 'h', version: undefined },
  ...{ format: 'f', sort: 'S', sort_reverse: 'R', depth: 'd', non_interactive: undefined, table_style: undefined },
  ...{ path_prefix: undefined, ssl_ca_cert_file: undefined, ssl_cert_file: undefined, ssl_key_file: undefined },
  ssl_disable_hostname_verification: undefined,
};

/** Other names for options, in the second syntax, its variables and the file. */
export const OPTION_ALIASES: Fields = {
  ...{ hostname: 'host', target_host: 'host', target_port: 'port', target_vhost: 'vhost', virtual_host: 'vhost' },
  ...{
    use_tls: 'ssl',
    tls: 'ssl',
    insecure: 'ssl_insecure',
    request_timeout: 'timeout',
    api_path_prefix: 'path_prefix',
  },
  ...{ tls_ca_cert_file: 'ssl_ca_cert_file', tls_cert_file: 'ssl_cert_file', tls_key_file: 'ssl_key_file' },
  ...{ ca_certificate_bundle_path: 'ssl_ca_cert_file', client_certificate_file_path: 'ssl_cert_file' },
  ...{ client_private_key_file_path: 'ssl_key_file', config_file_path: 'config', node_alias: 'node' },
  ...{ quiet_mode: 'quiet', non_interactive_mode: 'non_interactive' },
};

const named = (name: string, text: string): [string, string] => [OPTION_ALIASES[name] ?? name, text];

export const configPathOf = ({ config }: Fields): string => config ?? join(homedir(), '.rabbitmqadmin.conf');

/** The first version's file is INI and the second's TOML, and they agree in what such a file holds. */
export const sectionsOf = (file: string): { name: string | undefined; text: string }[] =>
  file.split(/^\s*?(?=\[)/m).map((text) => ({ name: /^\[["']?(.*?)["']?\]/.exec(text)?.[1], text }));

export function settingsIn(section: string): Fields {
  const lines = [...section.matchAll(/^[ \t]*(\w+)[ \t]*[=:][ \t]*(?:"(.*)"|'(.*)'|(.*))/gm)];
  return Object.fromEntries(
    lines.map(([, name = '', double, single, bare = '']) =>
      named(name, double?.replace(/\\(["\\])/g, '$1') ?? single ?? bare.trim()),
    ),
  );
}

function readSection(options: Fields): Fields {
  const [{ config, node }, path] = [options, configPathOf(options)];
  if (config === undefined && node === undefined && !existsSync(path)) return {};
  const section = sectionsOf(readTextFile(path)).find(({ name }) => name === (node ?? 'default'));
  if (!section && node !== undefined) throw new CtlFailure('usage', `${path} has no section [${node}]`);
  return settingsIn(section?.text ?? '');
}

/** Flags beat variables, which beat the file. */
export function withDefaults(flags: Fields, environment: Environment, readsFile: boolean): Fields {
  const variables = Object.entries(environment).flatMap(([name, text]) =>
    name.startsWith('RABBITMQADMIN_') && text ? [named(name.replace('RABBITMQADMIN_', '').toLowerCase(), text)] : [],
  );
  const given = { ...Object.fromEntries(variables), ...flags };
  return { ...(readsFile && readSection(given)), ...given };
}

export const isOn = (options: Fields, name: string): boolean => boolean(options[name] ?? 'false');

/** With no address and no login it is the broker that `leveretctl` reaches, so that a script needs no `guest`. */
export function connectionOf(options: Fields, environment: Environment): Target {
  if (!['host', 'port', 'base_uri', 'username', 'password'].some((name) => name in options))
    return targetOf({}, environment);
  const { host = 'localhost', path_prefix: prefix = '', username, password } = options;
  const isTls = isOn(options, 'ssl') || options.scheme === 'https';
  const address = formatAddress({ host, port: port(options.port ?? String(MANAGEMENT_PORT - Number(isTls))) });
  const url = parseUrl(options.base_uri ?? `${isTls ? 'https' : 'http'}://${address}/${prefix.replace(/^\//, '')}`);
  if (username !== undefined) url.username = encodeURIComponent(username);
  if (password !== undefined) url.password = encodeURIComponent(password);
  const [ca, cert, key] = [options.ssl_ca_cert_file, options.ssl_cert_file, options.ssl_key_file].map((file) =>
    file === undefined ? undefined : attempt(`read ${file}`, () => readFileSync(file)),
  );
  const anyName = isOn(options, 'ssl_disable_hostname_verification') && {
    checkServerIdentity: (): undefined => undefined,
  };
  return { url, tls: { ca, cert, key, rejectUnauthorized: !isOn(options, 'ssl_insecure'), ...anyName } };
}
