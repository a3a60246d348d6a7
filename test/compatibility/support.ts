import { onTestFinished, vi } from 'vitest';
import { runAdmin } from '../../src/cli/admin/program.ts';
import { createProgram } from '../../src/cli/ctl/program.ts';
import { loadConfig } from '../../src/server/config/load-config.ts';
import type { ServerConfig } from '../../src/server/config/server-config.ts';
import { Api } from '../management/support.ts';
import { fileWith, folderWith } from '../support/folders.ts';
import { reservePort } from '../support/ports.ts';

async function printedBy(command: () => Promise<unknown>): Promise<string> {
  const write = vi.spyOn(process.stdout, 'write').mockImplementation(() => true);
  try {
    await command();
    return write.mock.calls.map(([text]) => text).join('');
  } finally {
    write.mockRestore();
  }
}

const argv = (words: string | string[]) => (typeof words === 'string' ? words.split(' ') : words);

export const ctl = (words: string | string[]) =>
  printedBy(() => createProgram().parseAsync(argv(words), { from: 'user' }));
export const admin = (words: string | string[]) => printedBy(() => runAdmin(argv(words)));

/** A broker with these lines of rabbitmq.conf, and its commands. They run in this process, which is quicker. */
export async function brokerWith(lines = '', config: ServerConfig = {}) {
  const dataDir = folderWith();
  const port = String(await reservePort());
  const flags = { config: fileWith(lines), 'data-dir': dataDir, host: '127.0.0.1', port, 'management-port': '0' };
  const api = new Api({
    ...loadConfig(new Map(Object.entries(flags)), {}).config,
    port: undefined,
    controlSocket: true,
    ...config,
  });
  await api.restart();
  vi.stubEnv('LEVERET_DATA_DIR', dataDir);
  onTestFinished(() => api.server.close());
  return { api, ctl, admin };
}
