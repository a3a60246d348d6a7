/**
 * Runs a nondeterministic automaton over a text by following all its paths at once, so nothing is ever tried twice.
 * Each set of paths that occurs is kept with its successors, which makes a known step one array read.
 */

/** Something that holds, or not, between two characters: an anchor or a lookaround. */
export type Condition = (text: string, position: number) => boolean;

export type Instruction = { readonly id: number } & (
  | { readonly kind: 'character'; readonly accepts: (code: number) => boolean; readonly next: Instruction }
  | { readonly kind: 'condition'; readonly condition: Condition; readonly next: Instruction }
  /** Passable only where the scan begins. */
  | { readonly kind: 'origin'; readonly next: Instruction }
  | { readonly kind: 'fork'; readonly branches: Instruction[] }
  | { readonly kind: 'match' }
);

interface State {
  /** The steps that paths stand before. */
  readonly steps: readonly Instruction[];
  readonly matched: boolean;
  readonly atOrigin: boolean;
  /** A condition to decide before the next character is read, and those already decided at this position. */
  readonly question: Condition | undefined;
  readonly answers: ReadonlyMap<Condition, boolean>;
  /** By the answer (0 or 1) if there is a question, otherwise by character code. */
  readonly successors: (State | undefined)[];
}

/** In steps and successors. Past it the states are forgotten and found again, which costs time but not memory. */
const CACHE_BUDGET = 100_000;
const STATE_COST = 128;
const NO_ANSWERS: State['answers'] = new Map();

export class Automaton {
  private readonly start: Instruction;
  private readonly backwards: boolean;
  private readonly states = new Map<string, State>();
  private initial: State | undefined;
  private cacheUsed = 0;

  constructor(start: Instruction, backwards: boolean) {
    this.start = start;
    this.backwards = backwards;
  }

  /** Whether a match ends anywhere. Given `ends`, it goes on and sets a 1 at every position where one does. */
  scan(text: string, ends?: Uint8Array): boolean {
    const [direction, last, characterOffset] = this.backwards ? [-1, 0, -1] : [1, text.length, 0];
    this.initial ??= this.stateOf([this.start], true, NO_ANSWERS);
    let state = this.initial;
    let found = false;
    for (let position = text.length - last; ; position += direction) {
      while (state.question !== undefined) {
        const answer = state.question(text, position);
        state = state.successors[answer ? 1 : 0] ?? this.afterAnswer(state, state.question, answer);
      }
      if (state.matched) {
        if (ends === undefined) return true;
        ends[position] = 1;
        found = true;
      }
      if (position === last) return found;
      const code = text.charCodeAt(position + characterOffset);
      state = state.successors[code] ?? this.afterCharacter(state, code);
      if (state.steps.length === 0) return found;
    }
  }

  private afterAnswer(state: State, question: Condition, answer: boolean): State {
    const next = this.stateOf(state.steps, state.atOrigin, new Map(state.answers).set(question, answer));
    state.successors[answer ? 1 : 0] = next;
    this.charge(STATE_COST + next.steps.length);
    return next;
  }

  private afterCharacter(state: State, code: number): State {
    // A match may begin at any position.
    const entered = [this.start];
    for (const step of state.steps) if (step.kind === 'character' && step.accepts(code)) entered.push(step.next);
    const key = entered.map((step) => step.id).join();
    let next = this.states.get(key);
    if (next === undefined) {
      next = this.stateOf(entered, false, NO_ANSWERS);
      this.states.set(key, next);
      this.charge(STATE_COST + next.steps.length);
    }
    state.successors[code] = next;
    this.charge(1);
    return next;
  }

  /** Follows every step that reads no character, as far as `answers` allows. */
  private stateOf(entered: readonly Instruction[], atOrigin: boolean, answers: State['answers']): State {
    const reached = new Set(entered);
    const steps: Instruction[] = [];
    let question: Condition | undefined;
    for (const step of reached) {
      if (step.kind === 'fork') {
        for (const branch of step.branches) reached.add(branch);
      } else if (step.kind === 'origin') {
        if (atOrigin) reached.add(step.next);
      } else if (step.kind === 'condition' && answers.has(step.condition)) {
        if (answers.get(step.condition)) reached.add(step.next);
      } else {
        if (step.kind === 'condition') question ??= step.condition;
        steps.push(step);
      }
    }
    const matched = steps.some((step) => step.kind === 'match');
    return { steps: steps.sort((a, b) => a.id - b.id), matched, atOrigin, question, answers, successors: [] };
  }

  private charge(cost: number): void {
    this.cacheUsed += cost;
    if (this.cacheUsed <= CACHE_BUDGET) return;
    this.states.clear();
    this.initial = undefined;
    this.cacheUsed = 0;
  }
}
