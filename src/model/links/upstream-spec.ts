import { z } from 'zod';
import * as inputs from '../inputs.ts';
import { MAX_DURATION_MS } from '../settings.ts';
import { ACK_MODES, prefetchCount, reconnectSeconds, uris } from './link-inputs.ts';

const durationMs = inputs.count.pipe(z.int().max(MAX_DURATION_MS));

/** What an entry of a set may override. The URI is not among it, since the link acts for whoever gave that. */
const options = z
  .strictObject({
    exchange: inputs.shortString,
    queue: inputs.shortString,
    'consumer-tag': inputs.name,
    'prefetch-count': prefetchCount,
    'reconnect-delay': reconnectSeconds,
    'ack-mode': z.enum(ACK_MODES),
    'trust-user-id': inputs.flag,
    'max-hops': inputs.count.pipe(z.int().max(32_767)),
    expires: durationMs,
    'message-ttl': durationMs,
    'queue-type': z.enum(['classic', 'quorum']),
    'resource-cleanup-mode': z.enum(['default', 'never']),
    // These tune RabbitMQ's own workings, and have no effect.
    'bind-nowait': inputs.flag,
    'channel-use-mode': z.enum(['multiple', 'single']),
    'ha-policy': z.string(),
  })
  .partial();

const upstream = options.extend({ uri: uris });
const upstreamSet = z.array(options.extend({ upstream: inputs.name }), 'expected a list of upstreams');

export type UpstreamSpec = z.infer<typeof upstream>;

/** Reads the value of a `federation-upstream` parameter. Throws an InvalidInput that names the key at fault. */
export const parseUpstream = (json: unknown): UpstreamSpec => inputs.validate(upstream, json);

export const parseUpstreamSet = (json: unknown): z.infer<typeof upstreamSet> => inputs.validate(upstreamSet, json);
