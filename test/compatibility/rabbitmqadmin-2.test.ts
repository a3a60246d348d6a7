import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { names } from '../management/support.ts';
import { folderWith } from '../support/folders.ts';
import { admin, brokerWith } from './support.ts';

const listed = async (words: string) => JSON.parse(await admin(`-f raw_json ${words}`));

test('policies are edited, derived and searched', async () => {
  const { api } = await brokerWith();
  await admin('policies set --name p --pattern ^q --apply-to queues --priority 3 --definition {"max-length":1}');
  await admin('policies patch --name p --definition {"expires":5000}');
  await admin('policies update_definitions_of_all --definition-key message-ttl --new-value 7');
  await admin('policies delete_definition_keys --name p --definition-keys max-length,absent');
  await admin('policies declare_override --name p --definition {"expires":9000}');
  await admin('policies declare_blanket --name rest --apply-to queues --definition {"max-length":9}');
  expect(await api.get('/policies')).toMatchObject([
    { name: 'overrides.p', priority: 103, definition: { expires: 9000, 'message-ttl': 7 } },
    { name: 'p', priority: 3, pattern: '^q' },
    { name: 'rest', priority: -20, pattern: '.*' },
  ]);
  expect((await api.get('/policies/%2F/p')).definition).toEqual({ expires: 5000, 'message-ttl': 7 });
  expect(names(await listed('policies list_matching_object --name other --type quorum_queues'))).toEqual(['rest']);
  expect(await listed('policies list_conflicting')).toEqual([]);
});

test('delete_multiple needs approval, spares the default vhost, and tells what it could not delete', async () => {
  const { api } = await brokerWith();
  for (const name of ['a', 'b']) await api.put(`/vhosts/${name}`);
  await admin('vhosts enable_deletion_protection --name b');
  await expect(admin('vhosts delete_multiple --name-pattern .')).rejects.toThrow('--approve');
  expect(names(await listed('vhosts delete_multiple --name-pattern . --dry-run'))).toEqual(['a', 'b']);
  await expect(admin('vhosts delete_multiple --name-pattern . --approve --strict')).rejects.toThrow('1 of 2');
  expect(names(await api.get('/vhosts'))).toEqual(['/', 'b']);

  for (const name of ['tmp.1', 'kept']) await api.put(`/queues/%2F/${name}`);
  await admin('streams declare --name s --expiration 1D');
  await admin('queues delete_multiple --name-pattern ^tmp --approve');
  expect(names(await listed('queues list'))).toEqual(['kept', 's']);
  expect(names(await listed('streams list'))).toEqual(['s']);
  await api.put("/queues/%2F/x';$(id)");
  expect(await admin('-f bash list queues')).toBe("kept s 'x'\\'';$(id)'\n");
});

test('an export is transformed, and an unknown transformation is refused', async () => {
  const { api } = await brokerWith();
  for (const name of ['ha.q', 'q']) await api.put(`/queues/%2F/${name}`, { durable: true });
  await api.put('/policies/%2F/ha', { pattern: '^ha', definition: { 'queue-mode': 'lazy' } });
  const exported = await admin(
    'definitions export --stdout -t prepare_for_quorum_queue_migration,drop_empty_policies,obfuscate_usernames',
  );
  expect(JSON.parse(exported)).toMatchObject({
    policies: [],
    queues: [{ arguments: { 'x-queue-type': 'quorum' } }, { arguments: { 'x-queue-type': 'classic' } }],
    users: [{ name: 'obfuscated-user-1', password_hash: '' }],
    permissions: [{ user: 'obfuscated-user-1' }],
  });
  await expect(admin('definitions export --stdout --transformations exclude_user')).rejects.toThrow('exclude_users');
});

test("links are declared, and their URIs' verification is switched", async () => {
  const { api } = await brokerWith();
  await admin(
    'federation declare_upstream_for_queues --name up --uri amqps://u:p@127.0.0.1:1/%2F?heartbeat=5&verify=verify_peer',
  );
  await admin('federation disable_tls_peer_verification_for_all_upstreams');
  expect(await listed('federation list_all_upstreams')).toMatchObject([
    { value: { uri: 'amqps://u:p@127.0.0.1:1/%2F?heartbeat=5&verify=verify_none' } },
  ]);
  await admin(
    'shovels declare_amqp091 --name s --source-uri amqp:// --source-queue a --destination-uri amqp:// --destination-queue b --reconnect-delay 2',
  );
  expect((await api.get('/parameters/shovel/%2F/s')).value).toMatchObject({ 'src-queue': 'a', 'reconnect-delay': 2 });
  await expect(admin('shovels declare_amqp10 --name t')).rejects.toThrow('AMQP 1.0');
});

test('a node in the file is added, changed, used and deleted', async () => {
  const { api } = await brokerWith();
  const file = join(folderWith(), 'admin.conf');
  const [{ password_hash }] = await listed('passwords salt_and_hash se"cret');
  await api.put('/users/ann', { password_hash, tags: 'administrator' });
  const withFile = (words: string) => listed(`-c ${file} ${words}`);
  await admin(
    `-c ${file} config_file add_node --node dev --create-file-if-missing --host 127.0.0.1 --port 1 --username ann --password se"cret`,
  );
  await admin(`-c ${file} config_file add_node --node other --host elsewhere`);
  await admin(`-c ${file} config_file update_node --node dev --port ${api.server.managementPort}`);
  expect(await withFile('config_file show')).toMatchObject([{ name: 'dev', password: '********' }, { name: 'other' }]);
  expect(await withFile('--node dev show churn')).toMatchObject([{ queue_created: 0 }]);
  await admin(`-c ${file} config_file delete_node --node dev`);
  expect(readFileSync(file, 'utf8').trim()).toBe('[other]\nhostname = "elsewhere"');
});
