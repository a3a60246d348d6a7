export { startTestBroker } from './test-broker.ts';
export type { TestBroker, TestBrokerOptions, TestClock, TestMessage, WaitOptions } from './types.ts';
