import { yieldTurn } from '../base/clock.ts';
import type { ManagedNode } from './api/request-context.ts';
import type { Management } from './management.ts';

/** What `management.ts` and Hono need, from the bottom up. Node loads its whole fetch API when `Response` is first read. */
const LAYERS: readonly (() => unknown)[] = [
  () => import('node:http2'),
  () => Response,
  () => import('./api/schemas.ts'),
  () => import('../definitions/import.ts'),
  () => import('./resources/queues/routes.ts'),
  () => import('./resources/messages/routes.ts'),
  () => import('./resources/index.ts'),
];

/** Loads one layer in each turn. All of them in one would hold up the clients for a tenth of a second. */
export async function loadManagement(node: ManagedNode): Promise<Management> {
  for (const loadLayer of LAYERS) {
    await loadLayer();
    await yieldTurn();
  }
  const { Management } = await import('./management.ts');
  await yieldTurn();
  const management = new Management(node);
  await yieldTurn();
  return management;
}
