import { startTestBroker } from 'leveret/testing';

// @ts-expect-error The types are real, and not `any`.
export const url: Promise<number> = startTestBroker().then((broker) => broker.url);
