import type { HttpBindings } from '@hono/node-server';
import type { Context } from 'hono';

/** `local` is the socket in the data folder, whose file mode is the login. `metrics` serves nothing else. */
export type ListenerKind = 'network' | 'local' | 'metrics';

export interface HttpEnv {
  Bindings: HttpBindings & { readonly listenerKind: ListenerKind };
}

export type HttpContext = Context<HttpEnv>;
