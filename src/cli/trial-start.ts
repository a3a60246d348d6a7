import { silentLogger } from '../base/logger.ts';
import { ManualClock } from '../base/manual-clock.ts';
import { Broker } from '../broker/broker.ts';
import { DEFAULT_SETTINGS } from '../model/broker-settings.ts';
import { type Engine, SALVAGE_ADVICE } from '../store/kv/engine.ts';
import { openLmdbToRead } from '../store/kv/lmdb.ts';

/**
 * Loads a data folder as a broker does, but writes no record. Returns why the broker would refuse it, if it would.
 * With this, `leveret check` needs no copy of the broker's rules in order to agree with it.
 */
export async function refusalAtStart(dataDir: string): Promise<string | undefined> {
  try {
    const engine = await openLmdbToRead(dataDir, new ManualClock());
    if (engine.warning) console.error(engine.warning);
    await startAndStop(withoutWrites(engine)).finally(() => engine.close());
    return undefined;
  } catch (error) {
    return (error as Error).message.replace(`; ${SALVAGE_ADVICE}`, '');
  }
}

async function startAndStop(engine: Engine): Promise<void> {
  // The clock stands still, so nothing expires or falls due.
  const clock = new ManualClock(0);
  const broker = new Broker({
    settings: { ...DEFAULT_SETTINGS, seedDefaults: false },
    engine,
    messageClock: clock,
    networkClock: clock,
    log: silentLogger,
    // Work in the background may miss the writes that were left out.
    onFatal: () => undefined,
  });
  await broker.start().finally(() => broker.stop());
}

function withoutWrites(engine: Engine): Engine {
  return {
    location: engine.location,
    keyspace: (id) => ({ ...engine.keyspace(id), commit: () => Promise.resolve() }),
    keyspaceIds: () => engine.keyspaceIds(),
    close: () => Promise.resolve(),
  };
}
