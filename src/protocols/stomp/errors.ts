/** A refusal in STOMP's own terms. It is answered with an ERROR frame, and as in RabbitMQ the connection stays open. */
export class StompError extends Error {
  /** The `message` header. */
  readonly title: string;

  constructor(title: string, detail: string) {
    super(detail);
    this.title = title;
  }
}
