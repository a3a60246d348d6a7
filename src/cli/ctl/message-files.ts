import { isUtf8 } from 'node:buffer';
import { once } from 'node:events';
import { createReadStream } from 'node:fs';
import { open, stat } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import type { ExportedBatch } from '../../management/api-types.ts';
import type { BacklogResult } from '../../management/resources/messages/backlog.ts';
import type { Message } from '../../model/message.ts';
import { decodeBatch, encodeBatch } from '../../model/message-batch.ts';
import { causeOf } from '../../server/operator-error.ts';
import { path } from './api-client.ts';
import { type Context, type CtlCommand, noObject } from './command.ts';
import { CtlFailure } from './failure.ts';
import { FILTER_OPTIONS, filterQuery, showProgress } from './message-search.ts';

const BATCH_BYTES = 2 * 1024 * 1024;
const BATCH_MESSAGES = 2000;

const cannotUse =
  (file: string) =>
  (error: unknown): never => {
    throw new CtlFailure('usage', `${file}: ${causeOf(error)}`);
  };

async function exportMessages(context: Context, queue: string, file = '-'): Promise<void> {
  const { api, out, vhost } = context;
  const { messageToLine } = await import('./message-lines.ts');
  const read = (after: string | undefined): Promise<ExportedBatch> =>
    api.get(`${path`/queues/${vhost}/${queue}/backlog`}?${filterQuery(context, { unacked: 'true', after })}`, {
      refusals: noObject('queue', queue, vhost),
    });
  // Before the file is opened, so that a mistyped queue leaves an earlier export alone.
  let batch = await read(undefined);
  const handle = file === '-' ? undefined : await open(file, 'w', 0o600).catch(cannotUse(file));
  await handle?.chmod(0o600);
  let count = 0;
  for (;;) {
    const lines = [...decodeBatch(Buffer.from(batch.messages, 'base64'))].map(
      (message) => `${messageToLine(message)}\n`,
    );
    if (handle) await handle.writeFile(lines.join('')).catch(cannotUse(file));
    else if (!process.stdout.write(lines.join(''))) await once(process.stdout, 'drain');
    count += lines.length;
    if (batch.next === null) break;
    showProgress(`Exported ${count} messages`);
    batch = await read(batch.next);
  }
  showProgress('');
  await handle?.sync();
  await handle?.close();
  if (handle) out.result(`Exported ${count} messages to ${file}`, { exported: count });
}

/** `fate` tells the user what has become of the lines before a bad one. */
async function* messagesIn(file: string, fate: () => string): AsyncGenerator<Message> {
  const { messageFromLine } = await import('./message-lines.ts');
  // Lines are split as bytes. As text, a wrong byte would be replaced unseen, and U+2028 in a body would end its line.
  const input = (file === '-' ? process.stdin : createReadStream(file)).setEncoding('latin1');
  let number = 0;
  for await (const line of createInterface({ input, crlfDelay: Infinity })) {
    number++;
    try {
      const bytes = Buffer.from(line, 'latin1');
      if (!isUtf8(bytes) || bytes.includes(0)) throw new Error('this is not UTF-8; save the file in that encoding');
      // Trimming also takes off a byte order mark.
      const text = bytes.toString().trim();
      if (text !== '') yield messageFromLine(text);
    } catch (error) {
      throw new CtlFailure('usage', `line ${number}: ${causeOf(error)}. ${fate()}`);
    }
  }
}

async function importMessages({ api, out, vhost }: Context, queue: string, file = '-'): Promise<void> {
  let imported = 0;
  const fate = (): string => (imported > 0 ? `The first ${imported} messages were imported.` : 'Nothing was imported.');
  const send = async (messages: Message[]): Promise<void> => {
    const { stored, refusal } = await api.post<BacklogResult>(path`/queues/${vhost}/${queue}/backlog`, {
      body: { messages: encodeBatch(messages).toString('base64') },
      refusals: noObject('queue', queue, vhost),
    });
    imported += stored;
    if (refusal !== undefined) throw new CtlFailure('refused', `message ${imported + 1}: ${refusal}. ${fate()}`);
    showProgress(`Imported ${imported} messages`);
  };
  const kind = file === '-' ? undefined : await stat(file).catch(cannotUse(file));
  if (kind?.isDirectory()) throw new CtlFailure('usage', `${file} is a folder`);
  if (kind?.isFile()) for await (const _checked of messagesIn(file, fate));
  let [batch, bytes]: [Message[], number] = [[], 0];
  for await (const message of messagesIn(file, fate)) {
    if (bytes + message.size > BATCH_BYTES || batch.length === BATCH_MESSAGES) {
      await send(batch);
      [batch, bytes] = [[], 0];
    }
    batch.push(message);
    bytes += message.size;
  }
  await send(batch);
  showProgress('');
  out.result(`Imported ${imported} messages into queue '${queue}'`, { imported });
}

export const MESSAGE_FILE_COMMANDS: readonly CtlCommand[] = [
  {
    usage: 'export_messages <queue> [file]',
    help: "Write a queue's messages, unacked ones too, as JSON Lines. It takes nothing from the queue",
    options: FILTER_OPTIONS,
    run: exportMessages,
  },
  {
    usage: 'import_messages <queue> [file]',
    help: 'Append the messages of an export to a queue, from a file or from standard input',
    run: importMessages,
  },
];
