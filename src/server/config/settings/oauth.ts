import {
  AUTH_DEFAULTS as DEFAULTS,
  isPrivateUrl,
  type ResourceServerConfig,
  type SignOnConfig,
} from '../../../auth-backends/config.ts';
import type { IssuerSettings } from '../server-config.ts';
import { type ConfigOption, set } from '../setting.ts';
import * as value from '../values.ts';
import { namedSections, nested, type Row, row, rowByName, section } from './rows.ts';
import { CLIENT_TLS } from './tls.ts';

const ALGORITHMS = ['RS', 'PS', 'ES', 'HS'].flatMap((family) => [256, 384, 512].map((bits) => family + bits));
const algorithm = value.oneOf(Object.fromEntries([...ALGORITHMS, 'EdDSA', 'Ed25519'].map((name) => [name, name])));

function providerUrl(text: string): string {
  if (!isPrivateUrl(text)) throw new value.BadValue('expected a URL that starts with https://');
  return text;
}

const ISSUER: readonly Row<IssuerSettings>[] = [
  row(
    'issuer',
    "The provider's URL. Tokens must name it in iss, and the keys are found through it",
    'issuer',
    providerUrl,
  ),
  row(
    'discovery_endpoint_path',
    'What is added to that URL to find them',
    'discoveryPath',
    value.nonEmpty,
    '.well-known/openid-configuration',
  ),
  rowByName('discovery_endpoint_params.*', 'Parameters of that request', 'discoveryParams'),
  row(['jwks_uri', 'jwks_url'], 'The URL of the keys, in place of discovery', 'jwksUri', providerUrl),
  rowByName(
    'signing_keys.*',
    'A PEM file with the public key or the certificate of that key id',
    'signingKeys',
    value.nonEmpty,
  ),
  row('default_key', 'The key id for tokens that name none', 'defaultKey', value.nonEmpty),
  {
    keys: ['algorithms.*'],
    help: 'The algorithms allowed; without these keys, any that suits the key',
    read: (text, _name, { algorithms = [] }) => ({ algorithms: [...algorithms, algorithm(text)] }),
  },
  row(
    'authorization_endpoint',
    "Where the console's sign-on begins, in place of discovery",
    'authorizationEndpoint',
    providerUrl,
  ),
  row('token_endpoint', 'Where it redeems its code', 'tokenEndpoint', providerUrl),
  row('end_session_endpoint', 'Where it signs off', 'endSessionEndpoint', providerUrl),
];

const ISSUER_TLS = nested<IssuerSettings, 'tls'>(
  'https.',
  'tls',
  CLIENT_TLS.map((one) => (one.keys.includes('verify') ? { ...one, keys: ['verify', 'peer_verification'] } : one)),
);

function aliasRow(key: string, help: string, part: 'alias' | 'scopes'): Row<ResourceServerConfig> {
  return {
    keys: [key],
    help,
    read: (text, name, { scopeAliases }) => ({
      scopeAliases: { ...scopeAliases, [name]: { ...scopeAliases?.[name], [part]: value.nonEmpty(text) } },
    }),
  };
}

const CLAIMS: readonly Row<ResourceServerConfig>[] = [
  row('verify_aud', 'false accepts a token for any audience', 'verifyAudience', value.boolean, 'true'),
  row(
    'scope_prefix',
    "What the broker's scopes start with, by default the id and a dot; '' is nothing",
    'scopePrefix',
    String,
  ),
  row('additional_scopes_key', 'Further claims that hold scopes, with spaces between them', 'scopeClaims', (text) =>
    text.split(/\s+/),
  ),
  aliasRow('scope_aliases.*.alias', 'A role whose name cannot be part of a key', 'alias'),
  aliasRow('scope_aliases.*.scope', 'The scopes that this role stands for', 'scopes'),
  aliasRow('scope_aliases.*', 'The scopes that the role of that name stands for', 'scopes'),
  rowByName(
    'preferred_username_claims.*',
    "Claims that are tried for the user's name before sub and client_id",
    'usernameClaims',
    value.nonEmpty,
  ),
];

const SIGN_ON: readonly Row<SignOnConfig>[] = [
  row('oauth_client_id', "The console's client at the provider", 'clientId', value.nonEmpty),
  row(
    'oauth_client_secret',
    "That client's secret, if it has one. It never reaches a browser",
    'clientSecret',
    value.nonEmpty,
  ),
  row('oauth_scopes', 'The scopes that the console asks for', 'scopes', value.nonEmpty, DEFAULTS.signOnScopes),
  row('oauth_provider_url', 'The provider or its portal; by default auth_oauth2.issuer', 'providerUrl', providerUrl),
  row(
    'oauth_metadata_url',
    "The provider's discovery document, if it is not in the usual place",
    'metadataUrl',
    providerUrl,
  ),
  row(
    'oauth_initiated_logon_type',
    'idp_initiated lets a portal post a token to /login',
    'startsAtProvider',
    value.oneOf({ sp_initiated: false, idp_initiated: true }),
    'sp_initiated',
  ),
  { keys: ['oauth_response_type'], help: 'Only code', read: value.oneOf({ code: {} }) },
  rowByName(
    'oauth_authorization_endpoint_params.*',
    'Further parameters for the start of a sign-on, such as audience',
    'authorizationParams',
  ),
  rowByName('oauth_token_endpoint_params.*', 'Further parameters for the request of a token', 'tokenParams'),
];

export const OAUTH: readonly ConfigOption[] = [
  ...section('auth_oauth2.', 'oauthResourceServer', [
    row('resource_server_id', 'The audience that a token must name', 'id', value.nonEmpty),
    ...CLAIMS,
    row('default_oauth_provider', 'The one of oauth_providers that signs its tokens', 'providerId', value.nonEmpty),
  ]),
  ...section('auth_oauth2.', 'oauthProvider', ISSUER),
  {
    keys: ['management.oauth_enabled'],
    help: 'true turns on single sign-on to the console',
    byDefault: 'false',
    read: set('signOnEnabled', value.boolean),
  },
  {
    keys: ['management.oauth_disable_basic_auth'],
    help: 'false also shows the form for a user name and password',
    byDefault: 'true',
    read: set('signOnHidesPasswords', value.boolean),
  },
  ...section('management.', 'signOn', SIGN_ON),
];

/** They take the keys above, or those of `ssl_options`, so the manual and `--help` do not list them again. */
export const OTHER_OAUTH: readonly ConfigOption[] = [
  ...section('auth_oauth2.', 'oauthProvider', ISSUER_TLS),
  ...namedSections('auth_oauth2.oauth_providers.*.', 'oauthProviders', [...ISSUER, ...ISSUER_TLS]),
  ...namedSections<ResourceServerConfig>('auth_oauth2.resource_servers.*.', 'oauthResourceServers', [
    ...CLAIMS,
    row('id', 'Its audience, if not its name', 'id', value.nonEmpty),
    row('oauth_provider_id', 'The one of oauth_providers that signs its tokens', 'providerId', value.nonEmpty),
  ]),
  ...namedSections<SignOnConfig>('management.oauth_resource_servers.*.', 'signOns', [
    ...SIGN_ON,
    row('id', 'Its audience, if not its name', 'id', value.nonEmpty),
    row('label', 'What its button is called', 'label', value.nonEmpty),
    row('disabled', 'true gives it no button', 'isDisabled', value.boolean),
  ]),
];
