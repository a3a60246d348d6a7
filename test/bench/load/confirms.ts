/** Follows one channel's confirms, which may come in any order, and times each batch of publishes. */
export class Confirms {
  private sent = 0;
  /** Every tag up to this one is confirmed. */
  private floor = 0;
  private readonly aboveFloor = new Set<number>();
  private readonly batches: { readonly lastTag: number; readonly sentAtMs: number }[] = [];
  private readonly onBatchConfirmed: (tookMs: number) => void;

  constructor(onBatchConfirmed: (tookMs: number) => void) {
    this.onBatchConfirmed = onBatchConfirmed;
  }

  get outstanding(): number {
    return this.sent - this.floor - this.aboveFloor.size;
  }

  expect(count: number, sentAtMs: number): void {
    this.sent += count;
    this.batches.push({ lastTag: this.sent, sentAtMs });
  }

  confirm(tag: number, multiple: boolean): void {
    if (tag < 1 || tag > this.sent) throw new Error(`tag ${tag} was confirmed but never published`);
    if (tag <= this.floor || this.aboveFloor.has(tag)) throw new Error(`tag ${tag} was confirmed twice`);
    if (multiple || tag === this.floor + 1) {
      if (multiple) for (const early of this.aboveFloor) if (early < tag) this.aboveFloor.delete(early);
      this.floor = tag;
    } else {
      this.aboveFloor.add(tag);
    }
    while (this.aboveFloor.delete(this.floor + 1)) this.floor++;
    for (let batch = this.batches[0]; batch && batch.lastTag <= this.floor; batch = this.batches[0]) {
      this.batches.shift();
      this.onBatchConfirmed(performance.now() - batch.sentAtMs);
    }
  }

  confirmAll(): void {
    this.confirm(this.sent, true);
  }
}
