/** Reading a request's body within a limit, and writing an answer without holding all of it. */
import type { StatusCode } from 'hono/utils/http-status';
import { parseJson } from '../../base/json.ts';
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

/** A short answer gets a length. A long one is made as fast as the client reads it. */
export async function sendChunks(
  context: HttpContext,
  status: number,
  contentType: string,
  chunks: AsyncGenerator<string, void>,
): Promise<Response> {
  const [first, second] = [await chunks.next(), await chunks.next()];
  context.status(status as StatusCode);
  context.header('Content-Type', contentType);
  if (second.done) return context.body(first.value ?? '');
  return context.body(
    new ReadableStream({
      start: (controller) => controller.enqueue(Buffer.from(first.value + second.value)),
      async pull(controller) {
        const next = await chunks.next();
        if (next.done) controller.close();
        else controller.enqueue(Buffer.from(next.value));
      },
    }),
  );
}
