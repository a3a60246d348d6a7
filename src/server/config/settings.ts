import type { ConfigOption } from './setting.ts';
import { ACCESS } from './settings/access.ts';
import { BACKEND_TLS, CHAINS, HTTP_BACKEND, LDAP } from './settings/backends.ts';
import { BASICS, NODE } from './settings/basics.ts';
import { DEFINITIONS } from './settings/definitions.ts';
import { ENCRYPTION } from './settings/encryption.ts';
import { HTTP } from './settings/http.ts';
import { LIMITS } from './settings/limits.ts';
import { LISTENERS } from './settings/listeners.ts';
import { NEW_VHOSTS } from './settings/new-vhosts.ts';
import { OAUTH, OTHER_OAUTH } from './settings/oauth.ts';
import { PASSWORDS } from './settings/passwords.ts';
import { MQTT, STOMP, WEB_AND_ANONYMOUS } from './settings/protocols.ts';
import { SHOVELS } from './settings/shovels.ts';
import { AMQP_TLS, OTHER_TLS } from './settings/tls.ts';

/** The settings by their heading in docs/configuration.md. `--help` and that page are made from this table. */
export const SETTING_GROUPS: Readonly<Record<string, readonly ConfigOption[]>> = {
  Basics: BASICS,
  Definitions: DEFINITIONS,
  Listeners: LISTENERS,
  TLS: AMQP_TLS,
  Access: [...ACCESS, ...PASSWORDS],
  Backends: CHAINS,
  'OAuth 2': OAUTH,
  'HTTP backend': HTTP_BACKEND,
  LDAP,
  HTTP,
  Limits: LIMITS,
  'New vhosts': NEW_VHOSTS,
  Shovels: SHOVELS,
  STOMP,
  MQTT,
  'Browsers and anonymous clients': WEB_AND_ANONYMOUS,
  'Encrypted values': ENCRYPTION,
  Node: NODE,
};

/** Every setting that Leveret honours. `unsupported.ts` judges all other keys. */
export const SETTINGS: readonly ConfigOption[] = [
  ...Object.values(SETTING_GROUPS).flat(),
  ...OTHER_TLS,
  ...BACKEND_TLS,
  ...OTHER_OAUTH,
];
