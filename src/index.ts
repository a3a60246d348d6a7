import { checkOptions, DEFINITIONS, LOGGER, PORT, protocolExpectations, TEXT } from './server/config/check-options.ts';
import type { Logger } from './server/config/host-logger.ts';
import type { ProtocolOptions, ProtocolUrls } from './server/config/protocol-options.ts';
import { launch } from './server/launch.ts';

export type { Logger };

export interface BrokerOptions extends ProtocolOptions {
  /** The address of every port. By default 127.0.0.1. */
  readonly host?: string;
  /** The AMQP port, by default 5672. 0 takes a free one. */
  readonly port?: number;
  /** Opens the console, the HTTP API and the metrics on this port. 0 takes a free one. */
  readonly managementPort?: number;
  /** The folder for the data. Without it everything is in memory. */
  readonly dataDir?: string;
  /** RabbitMQ's definitions to import at the start: an object, or the path of a file or of a folder of files. */
  readonly definitions?: string | object;
  /** By default nothing is logged. */
  readonly logger?: Logger;
}

export interface EmbeddedBroker extends ProtocolUrls {
  /** `amqp://guest:guest@127.0.0.1:5672`, with the host and port in use. */
  readonly url: string;
  readonly port: number;
  /** Undefined without the option `managementPort`. */
  readonly managementUrl: string | undefined;
  /** Closes the connections with 320, stores what is left, and frees the ports and the folder. */
  close(): Promise<void>;
}

/** Runs a broker in this process. Resolves when it accepts connections. */
export async function startBroker(options: BrokerOptions = {}): Promise<EmbeddedBroker> {
  checkOptions('startBroker', options, {
    host: TEXT,
    port: PORT,
    managementPort: PORT,
    dataDir: TEXT,
    definitions: DEFINITIONS,
    logger: LOGGER,
    ...protocolExpectations(options),
  });
  const { host = '127.0.0.1', logger, ...config } = options;
  const { url, port, managementUrl, protocolUrls, close } = await launch({ ...config, host }, { logger });
  return { url, port, managementUrl, ...protocolUrls, close };
}
