import type { Clock } from '../../base/clock.ts';
import {
  type Access,
  BaseAuthorizer,
  permissionName,
  type TopicAccess,
  type TopicClient,
} from '../../broker/auth/authorizer.ts';
import type { Principal } from '../../broker/auth/backend.ts';
import { AnswerPending, MAX_QUESTIONS_PER_STEP } from '../../broker/auth/pending-answers.ts';
import type { ResourceKind } from '../../model/errors.ts';
import type { Question } from './provider.ts';

/** How long a right that the provider has taken away may still hold for a connection. */
const REMEMBER_MS = 15_000;
const MAX_ANSWERS = 2 * MAX_QUESTIONS_PER_STEP;

type ResourceQuestion = Extract<Question, { readonly name: string }>;

/** By a name or a routing key. A promise stands for a question that is open. */
type Answers = Map<string, boolean | Promise<void>>;

const byAccess = <Value>(make: () => Value): Record<Access, Value> => ({
  configure: make(),
  write: make(),
  read: make(),
});

/** All that one connection has been told since its answers were last forgotten. */
class RememberedAnswers {
  size = 0;
  readonly exchanges = byAccess((): Answers => new Map());
  readonly queues = byAccess((): Answers => new Map());
  /** By exchange. */
  readonly topics = byAccess(() => new Map<string, Answers>());

  answersLike(question: ResourceQuestion): Answers {
    const { resource, permission, name } = question;
    if (resource !== 'topic') return (resource === 'queue' ? this.queues : this.exchanges)[permission];
    const answers = this.topics[permission].get(name) ?? new Map();
    this.topics[permission].set(name, answers);
    return answers;
  }
}

function forgetSoon(answers: Answers | undefined, key: string): void {
  queueMicrotask(() => answers?.get(key) === false && answers.delete(key));
}

export interface PermissionSource {
  readonly clock: Clock;
  readonly restrictsTopics: boolean;
  /** Never rejects. */
  ask(question: Question): Promise<boolean>;
}

/** Answers from memory with one look-up, and throws `AnswerPending` for what the provider has yet to be asked. */
export class RemoteAuthorizer extends BaseAuthorizer {
  private memory = new RememberedAnswers();
  private willForget = false;
  private readonly isImpersonator: boolean;
  private readonly provider: PermissionSource;

  constructor({ name, tags }: Principal, vhost: string, provider: PermissionSource) {
    super(name, vhost);
    this.isImpersonator = tags.includes('impersonator');
    this.provider = provider;
  }

  override mayImpersonate(): boolean {
    return this.isImpersonator;
  }

  override allows(access: Access, kind: ResourceKind, givenName: string): boolean {
    const name = permissionName(kind, givenName);
    const answer = this.answersFor(access, kind).get(name);
    if (typeof answer === 'boolean') return answer;
    throw new AnswerPending(answer ?? this.ask({ vhost: this.vhost, resource: kind, name, permission: access }, name));
  }

  override restrictsTopics(): boolean {
    return this.provider.restrictsTopics;
  }

  override allowsTopic(permission: TopicAccess, name: string, key: string, client?: TopicClient): boolean {
    const answer = !this.provider.restrictsTopics || this.memory.topics[permission].get(name)?.get(key);
    if (typeof answer === 'boolean') return answer;
    const question = { vhost: this.vhost, resource: 'topic', name, permission, routing_key: key } as const;
    throw new AnswerPending(answer ?? this.ask({ ...question, ...(client && { client_id: client.clientId }) }, key));
  }

  /** A refusal is forgotten after the step that met it, so that a right which is granted after it holds at the next try. */
  override check(access: Access, kind: ResourceKind, name: string): void {
    if (this.allows(access, kind, name)) return;
    forgetSoon(this.answersFor(access, kind), permissionName(kind, name));
    throw this.refusal(access, kind, name);
  }

  override checkTopic(access: TopicAccess, exchange: string, routingKey: string, client?: TopicClient): void {
    if (this.allowsTopic(access, exchange, routingKey, client)) return;
    forgetSoon(this.memory.topics[access].get(exchange), routingKey);
    throw this.topicRefusal(access, exchange, routingKey);
  }

  private answersFor(access: Access, kind: ResourceKind): Answers {
    const { exchanges, queues } = this.memory;
    return (kind === 'exchange' ? exchanges : queues)[access];
  }

  private ask(question: ResourceQuestion, key: string): Promise<void> {
    if (++this.memory.size > MAX_ANSWERS) this.memory = new RememberedAnswers();
    const answered = this.provider.ask(question).then((isAllowed) => {
      this.memory.answersLike(question).set(key, isAllowed);
      this.forgetLater();
    });
    this.memory.answersLike(question).set(key, answered);
    return answered;
  }

  /** Answers are dropped by a timer, so that a permission check need not read the clock. */
  private forgetLater(): void {
    if (this.willForget) return;
    this.willForget = true;
    const { clock } = this.provider;
    clock.at(clock.now() + REMEMBER_MS, () => {
      this.memory = new RememberedAnswers();
      this.willForget = false;
    });
  }
}
