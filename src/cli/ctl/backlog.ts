/** Appending messages to a queue as they are, for `import_messages` and `import_from`. */
import type { BacklogResult } from '../../management/api-types.ts';
import type { Message } from '../../model/message.ts';
import { encodeBatch } from '../../model/message-batch.ts';
import { type ApiClient, path } from './api-client.ts';
import { noObject } from './command.ts';

/** In base64 this stays below the smallest limit that a broker can have on a request. */
export const BATCH_BYTES = 700_000;
export const BATCH_MESSAGES = 2000;

export function postBacklog(
  api: ApiClient,
  { vhost, name }: { vhost: string; name: string },
  messages: readonly Message[],
  offsets?: number[],
): Promise<BacklogResult> {
  const body = { messages: encodeBatch(messages).toString('base64'), offsets };
  return api.post(path`/queues/${vhost}/${name}/backlog`, { body, refusals: noObject('queue', name, vhost) });
}
