import { writeSync } from 'node:fs';

const MAX_BACKLOG_BYTES = 1024 * 1024;
const RETRY_MS = 50;
const EXIT_WAIT_MS = 500;

/**
 * Writes log lines to a non-blocking file descriptor, and never throws or waits. A line is written at once where it can
 * be, so the one before an exit is not lost. For a slow reader, lines wait in a bounded backlog. The rest are dropped.
 */
export class LogOutput {
  droppedLines = 0;
  private reportedLines = 0;
  private readonly backlog: Buffer[] = [];
  private backlogBytes = 0;
  /** How much of the first line of the backlog has been written. */
  private writtenBytes = 0;
  /** A line was cut short, by a full disk for example, and the next must not continue it. */
  private isMidLine = false;
  private retry: NodeJS.Timeout | undefined;
  private readonly fd: number;
  private readonly onRecovery: (droppedLines: number) => void;

  /** `onRecovery` hears how many lines were dropped, once lines can be written again. */
  constructor(fd: number, onRecovery: (droppedLines: number) => void) {
    this.fd = fd;
    this.onRecovery = onRecovery;
  }

  write(line: string): void {
    if (this.backlogBytes >= MAX_BACKLOG_BYTES) {
      this.droppedLines++;
      return;
    }
    const bytes = Buffer.from(line);
    this.backlog.push(bytes);
    this.backlogBytes += bytes.length;
    if (!this.retry) this.flush();
  }

  /** For the end of the process, when no timer runs any more: gives a slow reader a moment to take the backlog. */
  drain(): void {
    for (let waitedMs = 0; this.backlog.length > 0 && waitedMs < EXIT_WAIT_MS; waitedMs += RETRY_MS) {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, RETRY_MS);
      this.flush();
    }
  }

  private flush(): void {
    this.retry = undefined;
    let isWorking = false;
    for (let line = this.backlog[0]; line; line = this.backlog[0]) {
      try {
        this.writeRestOf(line);
        isWorking = true;
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code === 'EAGAIN') {
          this.retry = setTimeout(() => this.flush(), RETRY_MS).unref();
          return;
        }
        this.droppedLines++;
        this.isMidLine ||= this.writtenBytes > 0;
        isWorking = false;
      }
      this.backlog.shift();
      this.backlogBytes -= line.length;
      this.writtenBytes = 0;
    }
    const unreportedLines = this.droppedLines - this.reportedLines;
    if (!isWorking || unreportedLines === 0) return;
    this.reportedLines = this.droppedLines;
    this.onRecovery(unreportedLines);
  }

  private writeRestOf(line: Buffer): void {
    if (this.isMidLine) writeSync(this.fd, '\n');
    this.isMidLine = false;
    while (this.writtenBytes < line.length) this.writtenBytes += writeSync(this.fd, line, this.writtenBytes);
  }
}
