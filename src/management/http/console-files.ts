import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { serveStatic } from '@hono/node-server/serve-static';
import type { Hono } from 'hono';
import { compress } from 'hono/compress';
import type { HttpEnv } from './context.ts';

/** The same folder whether this file runs from `src` or from `dist`. */
const BUILT_CONSOLE = fileURLToPath(new URL('../../../dist/console', import.meta.url));

/** Vite names each asset after its content. */
const CACHING = { '/': 'no-cache', '/assets/*': 'max-age=31536000, immutable' };

export function serveConsole(app: Hono<HttpEnv>): void {
  if (!existsSync(BUILT_CONSOLE)) return;
  const files = serveStatic({ root: BUILT_CONSOLE });
  for (const [path, caching] of Object.entries(CACHING)) {
    app.get(
      path,
      compress(),
      async (context, next) => {
        await next();
        if (context.res.ok) context.header('Cache-Control', caching);
      },
      files,
    );
  }
}
