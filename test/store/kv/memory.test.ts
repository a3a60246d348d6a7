import { MemoryEngine } from '../../../src/store/kv/memory.ts';
import { engineContract } from './contract.ts';

engineContract(async () => {
  const engine = new MemoryEngine();
  return async () => engine;
});
