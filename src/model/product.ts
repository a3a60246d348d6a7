import { createRequire } from 'node:module';

export const PRODUCT_VERSION: string = createRequire(import.meta.url)('../../package.json').version;

/** The release whose behaviour Leveret follows, and which it reports to clients that ask. */
export const RABBITMQ_VERSION = '4.2.0';
