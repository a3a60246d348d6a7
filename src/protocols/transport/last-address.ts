import { addressTextOf, hasAddress } from '../../broker/router/route-cache.ts';
import type { Message } from '../../model/message.ts';

/** What a protocol has made of the exchange and routing key of the latest message, which the next one often shares. */
export class LastAddress<Value> {
  /** One character for each byte. No message has the empty one. */
  private address = '';
  private value: Value | undefined = undefined;
  private readonly make: (message: Message) => Value;

  constructor(make: (message: Message) => Value) {
    this.make = make;
  }

  of(message: Message): Value {
    if (!hasAddress(message, this.address)) {
      this.address = addressTextOf(message);
      this.value = this.make(message);
    }
    return this.value as Value;
  }
}
