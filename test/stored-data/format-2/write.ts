// How the two files beside this one were made, by Leveret 0.2.0: `npx tsx write.ts <folder>`. They are never made again.
import { ManualClock } from '../../../src/base/manual-clock.ts';
import { launch } from '../../../src/server/launch.ts';
import { writeDataSet } from '../write-data-set.ts';
import { CLOCK_STEP_MS, fillAfterClockStep, fillBeforeClockStep, START_MS } from './contents.ts';

await writeDataSet(async (store) => {
  const messageClock = new ManualClock(START_MS - CLOCK_STEP_MS);
  const config = { host: '127.0.0.1', port: 0, managementPort: 0, mqttPort: 0, nodeName: 'leveret@one' };
  const server = await launch({ ...config, ...store }, { messageClock });
  await fillBeforeClockStep(server);
  messageClock.stepWall(CLOCK_STEP_MS);
  await fillAfterClockStep(server);
  await server.idle();
  await server.broker.vhosts.get('/')?.store.committer.flush();
  return server;
});
