import { type AltNameType, type BrokerSettings, DEFAULT_SETTINGS as DEFAULTS } from '../../../model/broker-settings.ts';
import { append, type ConfigOption, set, toggle } from '../setting.ts';
import * as value from '../values.ts';

const appendMechanism = append(
  'authMechanisms',
  value.oneOf({ PLAIN: 'PLAIN', AMQPLAIN: 'AMQPLAIN', EXTERNAL: 'EXTERNAL' }),
);

export const certificatePart: value.Parse<BrokerSettings['certificateLoginFrom']> = value.oneOf({
  distinguished_name: 'distinguished_name',
  common_name: 'common_name',
  subject_alternative_name: 'subject_alternative_name',
  subject_alt_name: 'subject_alternative_name',
});

export const altNameType: value.Parse<AltNameType> = value.oneOf({
  dns: 'dns',
  ip: 'ip',
  email: 'email',
  uri: 'uri',
  other_name: 'other_name',
});

export const ACCESS: readonly ConfigOption[] = [
  {
    variable: 'RABBITMQ_DEFAULT_USER',
    keys: ['default_user'],
    help: 'The user that a new broker starts with',
    byDefault: DEFAULTS.defaultUser,
    isSecret: true,
    read: set('defaultUser', value.nonEmpty),
  },
  {
    variable: 'RABBITMQ_DEFAULT_PASS',
    keys: ['default_pass'],
    help: "That user's password",
    byDefault: DEFAULTS.defaultPassword,
    isSecret: true,
    neverEmpty: true,
    read: set('defaultPassword', value.nonEmpty),
  },
  {
    variable: 'RABBITMQ_DEFAULT_VHOST',
    keys: ['default_vhost'],
    help: 'The vhost that a new broker starts with',
    byDefault: DEFAULTS.defaultVhost,
    isSecret: true,
    read: set('defaultVhost', value.nonEmpty),
  },
  {
    keys: ['default_user_tags.*', 'default_user_tags'],
    help: 'true gives the first user the tag of that name. With any of these keys it has no other tags',
    byDefault: DEFAULTS.defaultUserTags.join(', '),
    read: toggle('defaultUserTags', []),
  },
  ...(['configure', 'write', 'read'] as const).map(
    (right): ConfigOption => ({
      keys: [`default_permissions.${right}`],
      help: `What the first user may ${right}`,
      byDefault: DEFAULTS.defaultPermissions[right],
      read: (text, _name, { defaultPermissions = DEFAULTS.defaultPermissions }) => ({
        defaultPermissions: { ...defaultPermissions, [right]: value.pattern(text) },
      }),
    }),
  ),
  {
    keys: ['loopback_users.*', 'loopback_users'],
    help: 'true confines the user of that name to this machine, false lifts that; "none" lifts it for all',
    byDefault: DEFAULTS.loopbackUsers.join(', '),
    read: toggle('loopbackUsers', DEFAULTS.loopbackUsers),
  },
  {
    keys: ['track_auth_attempt_source'],
    help: 'true counts logins for each address and user, for list_node_auth_attempt_stats --by-source',
    byDefault: 'false',
    read: set('tracksLoginSources', value.boolean),
  },
  {
    keys: ['auth_mechanisms.*'],
    help: 'The logins offered: PLAIN, AMQPLAIN, EXTERNAL. ANONYMOUS may be listed, but is not offered',
    byDefault: DEFAULTS.authMechanisms.join(', '),
    read: (text, name, earlier) =>
      /^anonymous$/i.test(text)
        ? { authMechanisms: earlier.authMechanisms ?? [] }
        : appendMechanism(text, name, earlier),
  },
  {
    keys: ['ssl_cert_login_from'],
    help: 'The user name under EXTERNAL: distinguished_name, common_name or subject_alternative_name',
    byDefault: DEFAULTS.certificateLoginFrom,
    read: set('certificateLoginFrom', certificatePart),
  },
  {
    keys: ['ssl_cert_login_san_type'],
    help: 'The type of that alternative name: dns, ip, email, uri or other_name',
    byDefault: DEFAULTS.certificateAltNameType,
    read: set('certificateAltNameType', altNameType),
  },
  {
    keys: ['ssl_cert_login_san_index'],
    help: 'Its position among the names of that type, from 0',
    byDefault: DEFAULTS.certificateAltNameIndex,
    read: set('certificateAltNameIndex', value.integer(0, 65_535)),
  },
];
