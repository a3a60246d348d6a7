import { type BrokerOptions, startBroker } from 'leveret';
import { startTestBroker, type TestMessage } from 'leveret/testing';

export async function use(options: BrokerOptions): Promise<TestMessage[]> {
  // @ts-expect-error The types are real, and not `any`.
  await startBroker({ port: 'one' });
  await (await startBroker(options)).close();
  return (await startTestBroker()).messages('orders');
}
