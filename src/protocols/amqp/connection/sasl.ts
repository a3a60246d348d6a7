import type { Credentials } from '../../../broker/auth/backend.ts';
import { readEntries } from '../../../codec/field-table.ts';
import { textOf } from '../../../codec/field-values.ts';
import { DecodeError, WireReader } from '../../../codec/wire.ts';
import type { AuthMechanism, BrokerSettings } from '../../../model/broker-settings.ts';
import type { ClientSocket } from '../../transport/client-socket.ts';
import { certificateCredentials } from '../../transport/credentials.ts';

/** Undefined if `EXTERNAL` has no verified certificate to go by. Throws a DecodeError for a malformed response. */
export function credentialsOf(
  mechanism: AuthMechanism,
  response: Buffer,
  socket: ClientSocket,
  settings: BrokerSettings,
): Credentials | undefined {
  if (mechanism === 'PLAIN') return plain(response);
  return mechanism === 'AMQPLAIN' ? amqplain(response) : certificateCredentials(socket, settings);
}

function plain(response: Buffer): Credentials {
  const passwordStart = response.indexOf(0, 1) + 1;
  if (response[0] !== 0 || passwordStart === 0) {
    throw new DecodeError('a PLAIN response is a zero byte, the user, a zero byte and the password');
  }
  return {
    kind: 'password',
    username: response.toString('utf8', 1, passwordStart - 1),
    password: response.subarray(passwordStart),
  };
}

function amqplain(response: Buffer): Credentials {
  const table = readEntries(new WireReader(response));
  const user = textOf(table.get('LOGIN'));
  const password = table.get('PASSWORD');
  if (user === undefined || password?.type !== 'S') {
    throw new DecodeError('an AMQPLAIN response needs the strings LOGIN and PASSWORD');
  }
  return { kind: 'password', username: user, password: password.value };
}
