import { createRequire } from 'node:module';

const manifest: { version: string } = createRequire(import.meta.url)('../../package.json');

export const PRODUCT_VERSION: string = manifest.version;

/** The release whose behaviour Leveret follows, and which it reports to clients that ask. */
export const RABBITMQ_VERSION = '4.2.0';
