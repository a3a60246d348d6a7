import { DEFAULT_SETTINGS as DEFAULTS } from '../../../model/broker-settings.ts';
import { append, type ConfigOption, set } from '../setting.ts';
import * as value from '../values.ts';

const MINUTE_MS = 60_000;
/** A body is parsed as one string, and V8's longest is about twice this. */
const LARGEST_BODY_BYTES = 256 * 1024 * 1024;

const HEADERS = {
  'management.csp.policy': 'Content-Security-Policy',
  'management.hsts.policy': 'Strict-Transport-Security',
  'management.headers.content_type_options': 'X-Content-Type-Options',
  'management.headers.frame_options': 'X-Frame-Options',
  'management.headers.xss_protection': 'X-XSS-Protection',
};

export const HTTP: readonly ConfigOption[] = [
  {
    keys: ['management.disable_basic_auth'],
    help: "true refuses every password on the management port, the console's too; leveretctl's socket still works",
    byDefault: 'false',
    read: set('refuseHttpPasswords', value.boolean),
  },
  {
    keys: ['management.login_session_timeout'],
    help: 'Minutes that a login to the console lasts, up to a week',
    byDefault: DEFAULTS.sessionLifetimeMs / MINUTE_MS,
    read: set('sessionLifetimeMs', (text) => value.integer(1, 2 ** 31)(text) * MINUTE_MS),
  },
  {
    keys: ['management.path_prefix'],
    help: 'The path under which the management ports serve the console and the API, such as /mq',
    read: set('httpPathPrefix', value.pathPrefix),
  },
  {
    keys: ['management.http.max_body_size'],
    help: "Lowers the limit on every request's body. For definitions it can also raise the limit, up to 256MiB",
    read: set('maxHttpBodyBytes', (text) => Math.min(value.bytes(1)(text), LARGEST_BODY_BYTES)),
  },
  {
    keys: ['management.cors.allow_origins.*', 'management.cors.allow_origins'],
    help: 'The origins whose pages may call the API, such as https://tools.example.com; * is all',
    read: append('corsOrigins', value.orWord(value.origin, '*', '*')),
  },
  {
    keys: ['management.cors.max_age'],
    help: 'Seconds for which a browser may remember that it is allowed to',
    byDefault: DEFAULTS.corsMaxAgeSeconds,
    read: set('corsMaxAgeSeconds', value.integer(0, 2 ** 31)),
  },
  {
    keys: ['management.restrictions.operator_policy_changes.disabled'],
    help: "true lets only leveretctl on the broker's machine change operator policies",
    byDefault: 'false',
    read: set('refuseHttpOperatorPolicies', value.boolean),
  },
  {
    keys: ['prometheus.path'],
    help: 'The path of the metrics',
    byDefault: DEFAULTS.metricsPath,
    read: set(
      'metricsPath',
      (text) => `/${value.nonEmpty(text.split('/').filter(Boolean).map(encodeURIComponent).join('/'))}`,
    ),
  },
  {
    keys: ['prometheus.authentication.enabled'],
    help: 'true makes the metrics ports ask for a user with the tag monitoring',
    byDefault: 'false',
    read: set('metricsNeedLogin', value.boolean),
  },
  ...Object.entries(HEADERS).map(
    ([key, header]): ConfigOption => ({
      keys: [key],
      help: `The header ${header} of every answer`,
      read: (text, _name, { httpHeaders }) => ({ httpHeaders: { ...httpHeaders, [header]: value.headerValue(text) } }),
    }),
  ),
];
