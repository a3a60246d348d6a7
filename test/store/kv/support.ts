import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { ALL_KEYS, type Engine, PAGE_VALUE_BYTES } from '../../../src/store/kv/engine.ts';
import { openLmdb } from '../../../src/store/kv/lmdb.ts';

export const put = (key: string, value: string | Buffer) => ({ key: Buffer.from(key), value: Buffer.from(value) });
export const remove = (key: string) => ({ key: Buffer.from(key), value: undefined });
export const everything = { ...ALL_KEYS, limit: 1_000_000 };

export const pages = (count: number, prefix = 'page') =>
  Array.from({ length: count }, (_, n) => put(prefix + String(n).padStart(6, '0'), Buffer.alloc(PAGE_VALUE_BYTES, n)));

export function tempFolder() {
  const path = mkdtempSync(join(tmpdir(), 'leveret-engine-'));
  onTestFinished(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

/** Every record as a line of text, since comparing many buffers deeply is slow. */
export async function dump(engine: Engine) {
  const lines: string[] = [];
  for (const id of await engine.keyspaceIds()) {
    for (const { key, value } of await engine.keyspace(id).range(everything)) {
      lines.push(`${id} ${key.toString('latin1')} ${value.toString('latin1')}`);
    }
  }
  return lines;
}

export async function dumpFolder(dir: string) {
  const engine = await openLmdb(dir);
  return dump(engine).finally(() => engine.close());
}

export function overwrite(file: string, at: number, bytes: Uint8Array) {
  const content = readFileSync(file);
  content.set(bytes, at);
  writeFileSync(file, content);
}

/** Leaves 26 MiB of the engine's file free, which is enough for a compaction. */
export async function withFreePages(engine: Engine, count = 1700) {
  const filler = pages(count, 'filler');
  await engine.keyspace(9).commit(filler);
  await engine.keyspace(9).commit(filler.map(({ key }) => ({ key, value: undefined })));
}
