import type { HttpBindings } from '@hono/node-server';
import type { Context } from 'hono';

/** `local` is the socket in the data folder, whose file mode is the login. `metrics` serves nothing else, to anyone. */
export type Door = 'network' | 'local' | 'metrics';

export interface HttpEnv {
  Bindings: HttpBindings & { readonly door: Door };
}

export type HttpContext = Context<HttpEnv>;
