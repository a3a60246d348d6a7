import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fileWith, folderWith } from '../support/folders.ts';
import { brokerWith } from './support.ts';

test.for([
  [
    'first',
    `declare vhost name=shop
    declare user name=ann password=a=b tags=management
    declare permission vhost=shop user=ann configure=.* write=.* read=.*
    -V shop declare exchange name=events type=topic
    declare queue --vhost=shop name=q durable=true queue_type=quorum arguments={"x-max-length":5}
    -V shop declare binding source=events destination=q routing_key=a.#
    -V shop declare policy name=p pattern=^q definition={"message-ttl":9000} priority=-1 apply-to=queues
    -V shop publish exchange=events routing_key=a.b payload=hello`,
    '-V shop delete binding source=events destination_type=queue destination=q properties_key=a.%23',
  ],
  [
    'second',
    `vhosts declare --name shop
    users declare --name ann --password a=b --tags management
    --vhost shop declare permissions --username ann --configure .* --write .* --read .*
    -V shop exchanges declare --name events --type topic
    queues declare -V shop --name q --durable true --type quorum --arguments {"x-max-length":5}
    -V shop exchanges bind --source events --destination-type queue --destination q --routing-key a.#
    -V shop policies declare --name p --pattern ^q --definition {"message-ttl":9000} --priority -1 --apply-to queues
    -V shop publish message -e events -k a.b -m hello`,
    '-V shop bindings delete --source events --destination-type queue --destination q --routing-key a.#',
  ],
])('an init script in the %s syntax sets a vhost up', async ([, script, unbind]) => {
  const { api, admin, ctl } = await brokerWith();
  for (const line of script.split('\n')) await admin(line.trim());
  await ctl('authenticate_user ann a=b');
  expect(await api.get('/queues/shop/q')).toMatchObject({
    type: 'quorum',
    durable: true,
    arguments: { 'x-max-length': 5 },
    policy: 'p',
    messages: 1,
  });
  expect(
    await admin(`-P ${api.server.managementPort} -H 127.0.0.1 list queues name messages durable -u ann -p a=b`),
  ).toBe(
    [
      '+------+----------+---------+',
      '| name | messages | durable |',
      '+------+----------+---------+',
      '| q    | 1        | True    |',
      '+------+----------+---------+\n',
    ].join('\n'),
  );
  await admin(unbind);
  await expect(admin(unbind)).rejects.toThrow('no such binding');
});

test('get puts a message back in the first syntax, and takes it in the second', async () => {
  const { admin } = await brokerWith();
  const [from, to] = [fileWith(Buffer.from([255, 0, 1])), join(folderWith(), 'payload')];
  expect(await admin('declare queue name=q')).toBe('queue declared\n');
  expect(await admin('publish routing_key=nowhere payload=x')).toBe('Message published but NOT routed\n');
  await admin(`publish message -k q -f ${from}`);
  await admin(`get queue=q payload_file=${to}`);
  expect(readFileSync(to)).toEqual(readFileSync(from));
  expect(JSON.parse(await admin('-f raw_json get messages -q q'))).toMatchObject([{ payload: '/wAB' }]);
  expect(await admin('-q -f tsv list queues')).toBe('q\t0\n');
  await admin('queues delete --name q');
  await admin('queues delete --name q --idempotently');
  expect(await admin('list queues')).toBe('No items\n');
});

test('definitions go out and in, to a broker that a section of the file names', async () => {
  const { api, admin } = await brokerWith();
  const address = `hostname = "127.0.0.1"\r\nport = ${api.server.managementPort}\r\n`;
  const config = fileWith(`\uFEFF[default]\r\n${address}password = wrong\r\n\r\n[there]\r\n${address}`);
  const file = join(folderWith(), 'definitions.json');
  await admin('declare queue name=q');
  await expect(admin(`-c ${config} export ${file}`)).rejects.toThrow('Not_Authorized: the login was refused');
  await admin(`-c ${config} -N there export ${file}`);
  await admin('delete queue name=q');
  await admin(`definitions import --file ${file}`);
  expect(await admin('-f bash list queues')).toBe('q\n');
});

test.for([
  ['declare queue', 'mandatory argument "name" is required'],
  ['declare queue name=q colour=red', 'Argument "colour" is not recognised'],
  ['declare queue q', 'not in the name=value format'],
  ['queues declare --name q --colour', 'the option --colour is not recognised'],
  ['queues delete --name', '--name needs a value'],
  ['declare queue name=q arguments={', 'is not JSON'],
  ['queues polish', 'is not a command here'],
])('"%s" is refused', async ([command, reason]) => {
  await expect((await brokerWith()).admin(command)).rejects.toThrow(reason);
});
