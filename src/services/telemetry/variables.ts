import type { Logger } from '../../base/logger.ts';

const PROTOCOLS = ['http/protobuf', 'http/json'] as const;

export type OtlpProtocol = (typeof PROTOCOLS)[number];

/** Undefined unless OpenTelemetry's variables ask for spans in a way that the broker can send them. */
export function otlpProtocolIn(environment: NodeJS.ProcessEnv, log: Logger): OtlpProtocol | undefined {
  const read = (name: string): string | undefined => environment[`OTEL_${name}`]?.trim().toLowerCase() || undefined;
  const hasEndpoint = (read('EXPORTER_OTLP_TRACES_ENDPOINT') ?? read('EXPORTER_OTLP_ENDPOINT')) !== undefined;
  const exporters = read('TRACES_EXPORTER')?.split(/\s*,\s*/);
  if (read('SDK_DISABLED') === 'true' || !(exporters?.includes('otlp') ?? hasEndpoint)) return undefined;
  const wanted = read('EXPORTER_OTLP_TRACES_PROTOCOL') ?? read('EXPORTER_OTLP_PROTOCOL') ?? PROTOCOLS[0];
  const protocol = PROTOCOLS.find((known) => known === wanted);
  // Platforms set these variables for every process, so they must not stop the start.
  if (!protocol)
    log.warn({ protocol: wanted }, `No spans are sent: OTEL_EXPORTER_OTLP_PROTOCOL must be ${PROTOCOLS.join(' or ')}`);
  return protocol;
}
