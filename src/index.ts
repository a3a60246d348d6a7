import type { Logger } from './base/logger.ts';
import { checkOptions } from './server/check-options.ts';
import { launch } from './server/launch.ts';

export type { Logger };

export interface BrokerOptions {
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
  /** Such as a pino logger. By default nothing is logged. */
  readonly logger?: Logger;
}

export interface EmbeddedBroker {
  /** `amqp://guest:guest@127.0.0.1:5672`, with the host and port in use. */
  readonly url: string;
  readonly port: number;
  /** Undefined without the option `managementPort`. */
  readonly managementUrl: string | undefined;
  /** Closes the connections with 320, stores what is left, and frees the ports and the folder. */
  close(): Promise<void>;
}

const OPTIONS: (keyof BrokerOptions)[] = ['host', 'port', 'managementPort', 'dataDir', 'definitions', 'logger'];

/** Runs a broker in this process. Resolves when it accepts connections. */
export async function startBroker(options: BrokerOptions = {}): Promise<EmbeddedBroker> {
  checkOptions('startBroker', options, OPTIONS);
  const { host, logger, ...config } = options;
  if (config.dataDir === '') throw new TypeError('dataDir is empty; leave it out for a broker in memory');
  const { url, port, managementUrl, close } = await launch({ ...config, host: host || '127.0.0.1' }, { logger });
  return { url, port, managementUrl, close };
}
