/**
 * Permissions are checked without waiting, so that a publish needs no promise. An authorizer that must ask a provider
 * throws `AnswerPending` instead, and whoever began the step runs it again once the answer is there. A step therefore
 * makes all its checks before it changes anything.
 */
import { accessRefused } from '../../model/errors.ts';

/** Fewer than the answers that an authorizer caches, so that a step cannot push out the answers that it still needs. */
export const MAX_QUESTIONS_PER_STEP = 1000;

const tooManyQuestions = (): Error =>
  accessRefused(`this needs more than ${MAX_QUESTIONS_PER_STEP} answers from the provider of permissions`);

export class AnswerPending extends Error {
  /** Never rejects: a provider that fails has refused. */
  readonly answered: Promise<void>;

  constructor(answered: Promise<void>) {
    super('a permission is being asked for');
    this.answered = answered;
  }

  /** `asked` counts the questions that the step has waited for before this one. */
  async wait(asked: number): Promise<void> {
    if (asked >= MAX_QUESTIONS_PER_STEP) throw tooManyQuestions();
    await this.answered;
  }
}

/** Gathers the questions of a step with many checks, so that it is run again once and not once for each. */
export class OpenQuestions {
  private readonly answers = new Set<Promise<void>>();

  /** Gives undefined for a check that has to wait. */
  attempt<Result>(check: () => Result): Result | undefined {
    try {
      return check();
    } catch (error) {
      if (!(error instanceof AnswerPending)) throw error;
      if (this.answers.add(error.answered).size > MAX_QUESTIONS_PER_STEP) throw tooManyQuestions();
      return undefined;
    }
  }

  throwIfAny(): void {
    if (this.answers.size > 0) throw new AnswerPending(Promise.all(this.answers).then(() => undefined));
  }
}

export async function retryWhenAnswered<Result>(step: () => Result | Promise<Result>): Promise<Result> {
  for (let asked = 0; ; asked++) {
    try {
      return await step();
    } catch (error) {
      if (!(error instanceof AnswerPending)) throw error;
      await error.wait(asked);
    }
  }
}

/**
 * For a step that cannot be run again: waits for the answers about `items`, and returns a check that never waits. That
 * check refuses any other item for which the provider would have to be asked.
 */
export async function askAhead<Item>(
  items: Iterable<Item>,
  allows: (item: Item) => boolean,
): Promise<(item: Item) => boolean> {
  const allowed = new Set<Item>();
  for (const item of new Set(items)) if (await retryWhenAnswered(() => allows(item))) allowed.add(item);
  return (item) => {
    try {
      return allows(item);
    } catch (error) {
      if (error instanceof AnswerPending) return allowed.has(item);
      throw error;
    }
  };
}
