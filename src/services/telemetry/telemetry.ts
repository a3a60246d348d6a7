import { setTimeout as sleep } from 'node:timers/promises';
import { setGlobalErrorHandler } from '@opentelemetry/core';
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import type { Logger } from '../../base/logger.ts';
import type { Broker } from '../../broker/broker.ts';
import { PRODUCT_VERSION } from '../../model/product.ts';
import { MessageSpans } from './message-spans.ts';
import type { OtlpProtocol } from './variables.ts';

const WARNING_GAP_MS = 60_000;
/** Well within the 10 seconds after which Docker kills a container. */
const LAST_EXPORT_MS = 2000;

export interface Telemetry {
  /** Call with each new broker before it starts. */
  watch(broker: Broker): void;
  /** Resolves when the spans so far have been sent, or could not be. */
  stop(): Promise<void>;
}

/** The SDK reads the other `OTEL_*` variables itself. Its queue of spans is bounded, and drops what does not fit. */
export async function startTelemetry(protocol: OtlpProtocol, log: Logger): Promise<Telemetry> {
  const { OTLPTraceExporter } = await (protocol === 'http/json'
    ? import('@opentelemetry/exporter-trace-otlp-http')
    : import('@opentelemetry/exporter-trace-otlp-proto'));
  const own = resourceFromAttributes({ 'service.name': 'leveret', 'service.version': PRODUCT_VERSION });
  const provider = new BasicTracerProvider({
    resource: defaultResource()
      .merge(own)
      .merge(detectResources({ detectors: [envDetector] })),
    spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
  });
  const tracer = provider.getTracer('leveret', PRODUCT_VERSION);
  let warnedAtMs = -Infinity;
  const warn = (error: unknown): void => {
    if (performance.now() < warnedAtMs + WARNING_GAP_MS) return;
    warnedAtMs = performance.now();
    log.warn({ cause: String(error) }, 'Spans could not be sent to the collector');
  };
  setGlobalErrorHandler(warn);
  return {
    watch({ context }) {
      context.events.listen((event) => {
        if (event.type === 'vhost.loaded') event.vhost.observers.add(new MessageSpans(tracer, event.vhost));
      });
    },
    stop: () => Promise.race([provider.shutdown().catch(warn), sleep(LAST_EXPORT_MS)]),
  };
}
