/** Acting on the messages of a queue that ids or a filter select. */

import { z } from 'zod';
import { replay } from '../../../broker/dead-letter/replay.ts';
import { actOn, type Selection } from '../../../broker/dead-letter/selection.ts';
import * as inputs from '../../../model/inputs.ts';
import { testOf } from '../../../model/message-filter.ts';
import type { Queue, QueuedMessage } from '../../../queue/queue.ts';
import { badRequest, missing } from '../../api/errors.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { type ApiRoute, IN_VHOST, route } from '../../api/route.ts';
import type { ActionResult } from '../../api-types.ts';
import { filterOf, messageFilter } from './inputs.ts';
import * as schemas from './schemas.ts';

const selection = z.object({
  ...messageFilter.shape,
  ids: z.array(z.string()).optional(),
  count: inputs.count.optional(),
  dry_run: z.boolean().optional(),
});

const selectionOf = ({ body, isAbandoned }: RequestContext<unknown, z.infer<typeof selection>>): Selection => ({
  ...filterOf(body),
  ids: body.ids,
  count: body.count,
  dryRun: body.dry_run,
  isAbandoned,
});

interface Action {
  readonly summary: string;
  readonly logged: string;
  /** Throws if the action makes no sense for this queue or selection. */
  check?(context: RequestContext, queue: Queue, chosen: Selection): void;
  appliesTo?(queued: QueuedMessage): boolean;
  act(queued: QueuedMessage, queue: Queue, context: RequestContext): void;
}

function checkNamesSome(_context: RequestContext, _queue: Queue, chosen: Selection): void {
  if (!chosen.ids && !testOf(chosen) && chosen.count === undefined) throw badRequest('give ids, a filter or a count');
}

const ACTIONS = {
  delete: {
    summary: 'Delete the selected messages',
    logged: 'Messages deleted',
    check: checkNamesSome,
    act(queued, queue, { vhost, caller }) {
      vhost.observers.removed(queued.message, queue, caller.authorizer.user);
      queued.remove();
    },
  },
  'dead-letter': {
    summary: "Send the selected messages to the queue's dead-letter exchange, as rejected",
    logged: 'Messages dead-lettered',
    check(context, queue, chosen) {
      const { deadLetterExchange } = queue.settings;
      checkNamesSome(context, queue, chosen);
      if (deadLetterExchange !== undefined && context.vhost.topology.exchanges.has(deadLetterExchange)) return;
      throw badRequest(`queue '${queue.name}' has no dead-letter exchange that exists, so the messages would be lost`);
    },
    act: (queued) => queued.reject(),
  },
  retry: {
    summary: 'End the retry wait of the selected messages now',
    logged: 'Retry waits ended',
    appliesTo: ({ state }) => state === 'waiting',
    act: (queued) => queued.endWait(),
  },
} satisfies Record<string, Action>;

async function carryOut(context: RequestContext, action: Action, chosen: Selection): Promise<ActionResult> {
  const { vhost } = context;
  const queue = vhost.queues.findToTakeFrom(context.caller, context.param('name'), 'changing messages');
  action.check?.(context, queue, chosen);
  let count = 0;
  const absent = await actOn(vhost, queue, chosen, (queued) => {
    if (action.appliesTo?.(queued) === false) return false;
    if (!chosen.dryRun) action.act(queued, queue, context);
    count++;
    return true;
  });
  if (!chosen.dryRun && count > 0) context.audit(action.logged, { queue: queue.name, messages: count });
  return { count, missing: absent };
}

export const ACTION_ROUTES: readonly ApiRoute[] = [
  ...Object.entries(ACTIONS).map(([name, action]) =>
    route(`POST /queues/:vhost/:name/messages/${name}`, {
      ...IN_VHOST,
      summary: action.summary,
      body: selection,
      answer: schemas.actionResult,
      handle: (context) => carryOut(context, action, selectionOf(context)),
    }),
  ),
  route('DELETE /queues/:vhost/:name/messages/:id', {
    ...IN_VHOST,
    summary: 'Delete one message, also one that a consumer holds',
    async handle(context) {
      const { count } = await carryOut(context, ACTIONS.delete, { ids: [context.param('id')] });
      if (count === 0) throw missing(`message '${context.param('id')}' in queue '${context.param('name')}'`);
    },
  }),
  route('POST /queues/:vhost/:name/replay', {
    ...IN_VHOST,
    summary: 'Move dead letters back to the queue that each last died in, or any messages to another',
    body: selection.extend({
      reason: z.enum(['rejected', 'expired', 'maxlen', 'delivery_limit']).optional(),
      to: inputs.name.optional(),
      only_dead: z.boolean().optional().describe('With `to`, leaves the messages that never died'),
    }),
    answer: schemas.replayResult,
    handle(context) {
      const { reason, to, only_dead: onlyDead } = context.body;
      const request = { ...selectionOf(context), reason, to, onlyDead };
      return replay(context.vhost, context.caller, context.param('name'), request);
    },
  }),
];
