/** Reading a request's body within a limit, and writing an answer without holding all of it. */

import type { StatusCode } from 'hono/utils/http-status';
import { parseJson } from '../../base/json.ts';
import { CHUNK_LENGTH, type Chunks } from '../api/chunks.ts';
import { ApiError, badRequest } from '../api/errors.ts';
import type { HttpContext } from './context.ts';

/** Undefined for an empty body. The content type is not looked at, except for a form with a `file`. */
export async function readJson(context: HttpContext, limitBytes: number): Promise<unknown> {
  const bytes = await readBytes(context, limitBytes);
  const type = context.req.header('content-type') ?? '';
  return parseJson(type.startsWith('multipart/form-data') ? await uploadedFile(bytes, type) : bytes);
}

async function readBytes(context: HttpContext, limitBytes: number): Promise<Buffer> {
  const tooLarge = (): Error => new ApiError(413, 'payload_too_large', `the body is larger than ${limitBytes} bytes`);
  if (Number(context.req.header('content-length')) > limitBytes) throw tooLarge();
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of context.env.incoming.iterator({ destroyOnReturn: false })) {
      size += chunk.length;
      if (size > limitBytes) break;
      chunks.push(chunk);
    }
  } catch {
    throw badRequest('the connection ended before the body did');
  }
  if (size > limitBytes) throw tooLarge();
  return Buffer.concat(chunks);
}

async function uploadedFile(bytes: Buffer, type: string): Promise<Uint8Array> {
  const form = await new Response(bytes, { headers: { 'content-type': type } }).formData().catch(() => undefined);
  const file = form?.get('file');
  if (!file) throw badRequest('file: is required in a form');
  return new Uint8Array(await new Blob([file]).arrayBuffer());
}

export interface ChunkedAnswer {
  readonly status: number;
  readonly contentType: string;
  readonly chunks: Chunks;
  /** Called if the answer is long, with the bytes of text in hand. Returns what to call as the client reads on. */
  hold(textBytes: number): () => void;
}

/** A short answer gets a length. A long one is made as fast as the client reads it. */
export async function sendChunks(context: HttpContext, answer: ChunkedAnswer): Promise<Response> {
  const { chunks } = answer;
  const [first, second] = [await chunks.next(), await chunks.next()];
  context.status(answer.status as StatusCode);
  context.header('Content-Type', answer.contentType);
  if (second.done) return context.body(first.value ?? '');
  const unsent = Buffer.from(first.value + second.value);
  return context.body(streamOf(unsent, chunks, answer.hold(unsent.length)));
}

/** Cuts a chunk that holds a large message into small writes, so that a slow client can be told from a stalled one. */
function streamOf(unsent: Buffer, chunks: Chunks, onRead: () => void): ReadableStream {
  return new ReadableStream({
    async pull(controller) {
      onRead();
      if (unsent.length === 0) {
        const next = await chunks.next();
        if (next.done) return controller.close();
        unsent = Buffer.from(next.value);
      }
      controller.enqueue(unsent.subarray(0, 2 * CHUNK_LENGTH));
      unsent = unsent.subarray(2 * CHUNK_LENGTH);
    },
  });
}
