// A data folder with commits in its write-ahead log. format-1/write-log.ts tells how they got there.
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { checkFolder } from '../../src/cli/check.ts';
import { folderWith } from '../support/folders.ts';
import { fileOf, open } from './support.ts';

test('a folder of format 1 that a crash has left opens with the commits in its log', async () => {
  const files = ['data.mdb', 'data.wal'].map((name) => [name, gunzipSync(fileOf('format-1', `crashed/${name}.gz`))]);
  const dataDir = folderWith(Object.fromEntries(files));
  expect(await checkFolder(dataDir)).toMatchObject({ findings: [], messageCount: 3 });

  const { api, drain } = await open({ dataDir }, 1_700_000_001_000);
  expect(await api.get('/queues')).toMatchObject([{ name: 'kept' }, { name: 'logged' }]);
  expect(await drain('kept')).toEqual(['in the data file '.repeat(4000), 'in the log']);
  expect(await drain('logged')).toEqual(['in a logged queue']);
});
