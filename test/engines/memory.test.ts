import { MemoryEngine } from '../../src/store/engines/memory.ts';
import { engineContract } from './contract.ts';

engineContract(async () => {
  const engine = new MemoryEngine();
  return async () => engine;
});
