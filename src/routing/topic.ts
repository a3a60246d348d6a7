import type { BindingRule, Matcher } from './matcher.ts';

class TopicNode<Binding> {
  readonly parent: TopicNode<Binding> | undefined;
  readonly word: string;
  children: Map<string, TopicNode<Binding>> | undefined = undefined;
  bindings: Set<Binding> | undefined = undefined;
  /** The last step of a match that reached it. */
  reachedInStep = 0;

  constructor(parent: TopicNode<Binding> | undefined, word: string) {
    this.parent = parent;
    this.word = word;
  }
}

const wordsOf = (key: string): string[] => (key === '' ? [] : key.split('.'));

/**
 * A trie of the patterns' words. A match follows all its paths at once, a word at a time, and reaches each node
 * once per word. So its cost has a bound of words times nodes, where backtracking over `#.#.#` has none.
 */
export class TopicMatcher<Binding extends BindingRule> implements Matcher<Binding> {
  readonly readsMessage = false;
  private readonly root = new TopicNode<Binding>(undefined, '');
  private step = 0;

  add(binding: Binding): void {
    let node = this.root;
    for (const word of wordsOf(binding.routingKey)) {
      node.children ??= new Map();
      const child = node.children.get(word) ?? new TopicNode(node, word);
      node.children.set(word, child);
      node = child;
    }
    node.bindings ??= new Set();
    node.bindings.add(binding);
  }

  remove(binding: Binding): void {
    let node: TopicNode<Binding> | undefined = this.root;
    for (const word of wordsOf(binding.routingKey)) node = node?.children?.get(word);
    node?.bindings?.delete(binding);
    for (; node?.parent && !node.bindings?.size && !node.children?.size; node = node.parent) {
      node.parent.children?.delete(node.word);
    }
  }

  match(routingKeys: ReadonlySet<string>): Iterable<Binding> {
    const ends = new Set<TopicNode<Binding>>();
    const found: Binding[] = [];
    if (this.root.children || this.root.bindings) {
      for (const key of routingKeys) for (const node of this.nodesReachedBy(key)) ends.add(node);
    }
    for (const node of ends) for (const binding of node.bindings ?? []) found.push(binding);
    return found;
  }

  private nodesReachedBy(routingKey: string): TopicNode<Binding>[] {
    let reached: TopicNode<Binding>[] = [];
    this.step++;
    this.reach(this.root, reached);
    for (const word of wordsOf(routingKey)) {
      const next: TopicNode<Binding>[] = [];
      this.step++;
      for (const node of reached) {
        if (node.word === '#') this.reach(node, next);
        this.reach(node.children?.get(word), next);
        this.reach(node.children?.get('*'), next);
      }
      reached = next;
    }
    return reached;
  }

  /** Reaching a node reaches the `#` after it too, since that may stand for no word. */
  private reach(start: TopicNode<Binding> | undefined, reached: TopicNode<Binding>[]): void {
    for (let node = start; node && node.reachedInStep !== this.step; node = node.children?.get('#')) {
      node.reachedInStep = this.step;
      reached.push(node);
    }
  }
}
