import { DEFAULT_SETTINGS as DEFAULTS } from '../../../model/broker-settings.ts';
import { OperatorError } from '../../operator-error.ts';
import { type ConfigOption, type ServeConfig, set } from '../setting.ts';
import * as value from '../values.ts';

const hashing = value.oneOf({
  rabbit_password_hashing_sha256: 'rabbit_password_hashing_sha256',
  rabbit_password_hashing_sha512: 'rabbit_password_hashing_sha512',
  rabbit_password_hashing_md5: 'rabbit_password_hashing_md5',
});

const rule = value.oneOf({
  rabbit_credential_validator_accept_everything: undefined,
  rabbit_credential_validator_min_password_length: 'passwordMinLength',
  rabbit_credential_validator_password_regexp: 'passwordPattern',
});

export const PASSWORDS: readonly ConfigOption[] = [
  {
    keys: ['password_hashing_module'],
    help: 'How a new password is hashed; also with _sha512 or _md5',
    byDefault: DEFAULTS.passwordHashing,
    read: set('passwordHashing', hashing),
  },
  {
    keys: ['credential_validator.min_length'],
    help: 'The fewest characters of a new password, unless it comes as a hash or from this configuration',
    read: set('passwordMinLength', value.integer(1, 1000)),
  },
  {
    keys: ['credential_validator.regexp'],
    help: 'A pattern that such a password must match',
    read: set('passwordPattern', value.pattern),
  },
  {
    keys: ['credential_validator.validation_backend'],
    help: "The name of one of RabbitMQ's three validators. The one for length needs min_length, and the one for patterns regexp",
    read: set('passwordRule', rule),
  },
];

export function checkPasswordRule(config: ServeConfig): void {
  if (!config.passwordRule || config[config.passwordRule] !== undefined) return;
  const key = config.passwordRule === 'passwordMinLength' ? 'min_length' : 'regexp';
  throw new OperatorError(`that credential_validator.validation_backend needs credential_validator.${key}`);
}
