import { z } from 'zod';
import { PLACE_KINDS } from '../../../model/stream-places.ts';
import { epochMs } from '../../api/schemas.ts';

export const streamInfo = z.object({
  first_offset: z.number().describe('Of the oldest message that is kept'),
  next_offset: z.number().describe('The one that the next message gets'),
  first_stored_at: epochMs.nullable(),
  last_stored_at: epochMs.nullable(),
  stored_bytes: z.number().describe('What `x-max-length-bytes` limits: bodies, properties and addresses'),
  readers_overtaken: z.number().describe('How often retention or truncation has overtaken a reader, since the start'),
  messages_missed: z.number().describe('The messages that those readers missed'),
});

export const place = z.object({
  vhost: z.string(),
  stream: z.string(),
  kind: z.enum(PLACE_KINDS),
  name: z.string().describe('The consumer tag, or the name of the group'),
  offset: z.number().describe('Where its readers resume. Every message before it is settled'),
  lag: z.number().describe('The kept messages from there on'),
  messages_missed: z.number().describe('The messages from there on that have been dropped'),
  consumers: z.number(),
});

export const truncation = z.object({ dropped: z.number(), first_offset: z.number() });
