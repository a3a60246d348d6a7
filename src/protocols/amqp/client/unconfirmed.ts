import { Deque } from '../../../base/deque.ts';
import type { Message } from '../../../model/message.ts';
import type { Publication } from './endpoint.ts';

const addressOf = ({ addressBytes, addressStart, addressEnd }: Message): Buffer =>
  addressBytes.subarray(addressStart, addressEnd);

/** Matches a channel's confirms and returns with its publications. RabbitMQ may confirm them out of order. */
export class Unconfirmed {
  /** By delivery tag, starting at `firstTag`. One that is answered out of order leaves a gap. */
  private readonly publications = new Deque<Publication | undefined>();
  private firstTag = 1;
  private readonly returned = new Set<Publication>();
  private readonly onReturned: (publication: Publication) => void;

  /** `onReturned` moves on the state of a publication that was returned and then confirmed. */
  constructor(onReturned: (publication: Publication) => void) {
    this.onReturned = onReturned;
  }

  add(publication: Publication): void {
    publication.state = 'sent';
    this.publications.push(publication);
  }

  /**
   * A return carries no tag, and a broker may have rewritten its headers. So every publication with that address and
   * body counts as returned: that can repeat a message, and cannot lose one.
   */
  noteReturn(message: Message): void {
    const [address, body] = [addressOf(message), message.body];
    for (let index = 0; index < this.publications.size; index++) {
      const publication = this.publications.at(index);
      if (publication?.message.bodySize !== body.length || this.returned.has(publication)) continue;
      const sent = publication.message;
      if (body.equals(sent.body) && address.equals(addressOf(sent))) this.returned.add(publication);
    }
  }

  answer(tag: number, multiple: boolean, state: 'confirmed' | 'refused'): void {
    const { publications, returned } = this;
    const last = multiple && tag === 0 ? publications.size - 1 : tag - this.firstTag;
    for (let index = multiple ? 0 : last; index >= 0 && index <= last && index < publications.size; index++) {
      const publication = publications.at(index);
      const isReturned = publication && returned.size > 0 && returned.delete(publication);
      if (isReturned && state === 'confirmed') this.onReturned(publication);
      else if (publication) publication.state = state;
      publications.set(index, undefined);
    }
    for (; publications.size > 0 && !publications.first(); this.firstTag++) publications.shift();
  }
}
