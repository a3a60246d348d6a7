import { isUtf8 } from 'node:buffer';
import { once } from 'node:events';
import { createReadStream, writeFileSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import type { ExportedBatch } from '../../management/api-types.ts';
import type { Message } from '../../model/message.ts';
import { attempt, causeOf } from '../../server/operator-error.ts';
import { printableJson } from '../printable.ts';
import { path } from './api-client.ts';
import { BATCH_BYTES, BATCH_MESSAGES, postBacklog } from './backlog.ts';
import { type Context, type CtlCommand, noObject } from './command.ts';
import { CtlFailure } from './failure.ts';
import { FILTER_OPTIONS, filterQuery, showProgress } from './message-search.ts';
import { exitWhenReaderLeaves, messageCount } from './output.ts';
import { openPrivateFile, syncAndClose } from './private-file.ts';

const cannotUse =
  (file: string) =>
  (error: unknown): never => {
    throw new CtlFailure('usage', `${file}: ${causeOf(error)}`);
  };

async function exportMessages(context: Context, queue: string, file = '-'): Promise<void> {
  const { api, out, vhost } = context;
  const read = (after: string | undefined): Promise<ExportedBatch> =>
    api.get(`${path`/queues/${vhost}/${queue}/export`}?${filterQuery(context, { unacked: 'true', after })}`, {
      refusals: noObject('queue', queue, vhost),
    });
  // Before the file is opened, so that a mistyped queue leaves an earlier export alone.
  let batch = await read(undefined);
  const writing = <Result>(work: () => Result): Result => attempt(`write ${file}`, work);
  const fd = file === '-' ? undefined : writing(() => openPrivateFile(file));
  if (fd === undefined) exitWhenReaderLeaves();
  let count = 0;
  for (;;) {
    const lines = printableJson(batch.lines);
    if (fd !== undefined) writing(() => writeFileSync(fd, lines));
    else if (!process.stdout.write(lines)) await once(process.stdout, 'drain');
    count += batch.count;
    if (batch.next === null) break;
    showProgress(`Exported ${messageCount(count)}`);
    batch = await read(batch.next);
  }
  showProgress('');
  if (fd === undefined) return;
  writing(() => syncAndClose(fd));
  out.result(`Exported ${messageCount(count)} to ${file}`, { exported: count });
}

/** `fate` tells the user what has become of the lines before a bad one. */
async function* messagesIn(file: string, fate: () => string): AsyncGenerator<Message> {
  const { messageFromLine } = await import('../../management/resources/messages/lines.ts');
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
    const { stored, refusal } = await postBacklog(api, { vhost, name: queue }, messages).catch((error: CtlFailure) => {
      // A request that got no answer may have been stored all the same.
      throw imported > 0
        ? new CtlFailure(error.kind, `${error.message}. At least the first ${imported} messages were imported.`)
        : error;
    });
    imported += stored;
    if (refusal !== undefined) throw new CtlFailure('refused', `message ${imported + 1}: ${refusal}. ${fate()}`);
    showProgress(`Imported ${messageCount(imported)}`);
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
  out.result(`Imported ${messageCount(imported)} into queue '${queue}'`, { imported });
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
