import { askAhead } from '../../../broker/auth/pending-answers.ts';
import type { MessageObserver } from '../../../broker/router/observers.ts';
import { AWAITS_COMMIT, NO_ROUTE, type Outcome, REFUSED, STILL_COPYING } from '../../../broker/router/outcome.ts';
import { checkSize } from '../../../broker/session/publish-checks.ts';
import type { Session } from '../../../broker/session/session.ts';
import { AmqpError } from '../../../model/errors.ts';
import type { Message } from '../../../model/message.ts';
import { badRequest, unavailable } from '../../api/errors.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { ApiResponse } from '../../api/route.ts';
import type { PublishResult } from '../../api-types.ts';

type QueueOutcome = NonNullable<PublishResult['outcomes']>[number];

const REFUSAL = 'Unable to publish message. Check queue limits.';

/** Resolves when a publisher would get its confirm. */
function send(context: RequestContext, message: Message, before?: (session: Session) => void): Promise<Outcome> {
  const {
    alarms,
    context: { settings },
  } = context.broker;
  if (alarms.first) throw unavailable(`publishers are blocked: ${alarms.first.reason}`);
  return context.inSession(async (session) => {
    try {
      checkSize(message, settings);
      before?.(session);
      const outcome = await session.publish(message, 0);
      if (outcome & STILL_COPYING) await session.vhost.router.fanOuts.whenCopied();
      if (outcome & AWAITS_COMMIT) await session.vhost.whenDurable();
      return outcome;
    } catch (error) {
      // RabbitMQ answers 400 here, whatever the refusal.
      throw error instanceof AmqpError ? badRequest(`${error.replyCode} ${error.message}`) : error;
    }
  });
}

export async function publishMessage(context: RequestContext, message: Message): Promise<PublishResult> {
  const outcome = await send(context, message);
  if (outcome & REFUSED) throw badRequest(REFUSAL);
  return { routed: !(outcome & NO_ROUTE) };
}

/** Also tells what each queue did with the message. A refusal is still a 400, with the same fields beside its reason. */
export async function publishAndExplain(context: RequestContext, message: Message): Promise<ApiResponse> {
  const { observers } = context.vhost;
  const { authorizer } = context.caller;
  const all: QueueOutcome[] = [];
  let [delayed, duplicate] = [false, false];
  let own: Session | undefined;
  // A delayed exchange sends an edited copy in the place of a message that replaces another.
  let sent = message;
  const observer: MessageObserver = {
    published(published, { isDelayed, heldBy = [] }, origin) {
      if (origin !== own) return;
      sent = published;
      delayed = isDelayed;
      duplicate = heldBy.some(({ reasonToHold }) => reasonToHold === 'duplicate');
    },
    offered(offered, { name }, admission) {
      if (offered !== sent) return;
      all.push({ queue: name, outcome: admission === 'accepted' || admission === 'stored' ? 'took' : admission });
    },
  };
  observers.add(observer);
  try {
    const outcome = await send(context, message, (session) => {
      own = session;
    });
    const names = all.map(({ queue }) => queue);
    const mayRead = await askAhead(names, (queue) => authorizer.allows('read', 'queue', queue));
    const outcomes = all.filter(({ queue }) => mayRead(queue));
    const queues = outcomes.map(({ queue }) => queue);
    const result: PublishResult = {
      routed: !(outcome & NO_ROUTE),
      queues,
      outcomes,
      hidden: all.length - outcomes.length,
      delayed,
      duplicate,
    };
    if (!(outcome & REFUSED)) return new ApiResponse(200, result);
    return new ApiResponse(400, { error: 'bad_request', reason: REFUSAL, ...result });
  } finally {
    observers.remove(observer);
  }
}
