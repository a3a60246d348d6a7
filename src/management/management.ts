import type { RequestListener } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import type { Hono } from 'hono';
import { answerPeer } from './api/dispatch.ts';
import type { ManagedNode } from './api/request-context.ts';
import { createApp } from './http/app.ts';
import type { HttpEnv, ListenerKind } from './http/context.ts';

/** The HTTP API, the console and the metrics of one process. The caller owns the servers that they are reached by. */
export class Management {
  private readonly node: ManagedNode;
  private readonly app: Hono<HttpEnv>;

  constructor(node: ManagedNode) {
    this.node = node;
    this.app = createApp(node);
  }

  listener(listenerKind: ListenerKind): RequestListener {
    // A program that embeds the broker keeps its own `Request` and `Response`.
    const options = { overrideGlobalObjects: false };
    return getRequestListener((request, bindings) => this.app.fetch(request, { ...bindings, listenerKind }), options);
  }

  /** Answers what another node's `Peers.ask` sent. It never rejects. */
  answerPeer(request: string, left: AbortSignal): Promise<string> {
    return answerPeer(this.node, request, left);
  }
}
