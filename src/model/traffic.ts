/** Running totals of a queue, a channel or a vhost. Each counts those that can happen to it. */
export class Traffic {
  published = 0;
  confirmed = 0;
  returnedUnroutable = 0;
  droppedUnroutable = 0;
  delivered = 0;
  deliveredNoAck = 0;
  got = 0;
  gotNoAck = 0;
  gotEmpty = 0;
  redelivered = 0;
  acked = 0;
  deadLettered = 0;
  dropped = 0;

  countDelivery(byGet: boolean, noAck: boolean, redelivered: boolean): void {
    if (redelivered) this.redelivered++;
    if (byGet) {
      if (noAck) this.gotNoAck++;
      else this.got++;
    } else if (noAck) this.deliveredNoAck++;
    else this.delivered++;
  }
}
