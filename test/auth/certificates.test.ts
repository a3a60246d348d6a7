import { connect, credentials } from 'amqplib';
import { expect, test } from 'vitest';
import { authService } from './providers.ts';
import { brokerWith, selfSigned } from './support.ts';

const SUBJECT = '/C=DE/street=S 1/O=Acme\\, Inc./OU=a+OU=b/GN=G/OU=#x=y;\\+ /CN=Zoë/emailAddress=z@example.com';
const ALT_NAMES =
  'DNS:a.example,email:z@example.com,DNS:b.example,IP:::1,URI:spiffe://shop/till,otherName:1.3.6.1.4.1.311.20.2.3;UTF8:zoe@corp';
const byAltName = (type: string, index = 0) => [
  'ssl_cert_login_from = subject_alternative_name',
  `ssl_cert_login_san_type = ${type}`,
  `ssl_cert_login_san_index = ${index}`,
];

test.for([
  // As RabbitMQ 4.2 spells this subject.
  [
    [],
    'EMAILADDRESS=z@example.com,CN=Zo\\C3\\AB,OU=\\#x=y\\;\\+\\ ,GIVENNAME=G,OU=a+OU=b,O=Acme\\, Inc.,2.5.4.9=S 1,C=DE',
  ],
  [['ssl_cert_login_from = common_name'], 'Zoë'],
  [['ssl_cert_login_from = subject_alternative_name'], 'a.example'],
  [byAltName('dns', 1), 'b.example'],
  [byAltName('dns', 2), undefined],
  [byAltName('email'), 'z@example.com'],
  [byAltName('ip'), '::1'],
  [byAltName('uri'), 'spiffe://shop/till'],
  [byAltName('other_name'), 'zoe@corp'],
] as const)('with %j a certificate names the user %s, and no password', async ([lines, username]) => {
  const [server, { cert, key, certFile }] = [selfSigned(), selfSigned(SUBJECT, ALT_NAMES)];
  const service = await authService();
  service.answer = () => 'deny';
  const { portOf } = await brokerWith([
    ...['listeners.ssl.1 = 0', 'ssl_options.verify = verify_peer', `ssl_options.cacertfile = ${certFile}`],
    ...['auth_mechanisms.1 = EXTERNAL', 'auth_backends.1 = http'],
    ...[...server.lines('ssl_options'), ...service.lines, ...lines],
  ]);
  const options = { ca: server.cert, cert, key, credentials: credentials.external() };
  await expect(connect(`amqps://127.0.0.1:${portOf('amqp/ssl')}`, options)).rejects.toThrow('403');
  expect(service.asked).toEqual(username ? [{ path: 'user', username }] : []);
});
