// A simulated power cut under the real engine. strace notes a process's system calls on a data folder. Replaying them
// tells at each moment what has been synced, and what a cut may drop or tear.
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { folderWith } from '../support/folders.ts';
import type { Random } from './random.ts';

const NAMES = ['data.mdb', 'data.wal', 'leveret.lock'];
const CALLS = 'openat,close,lseek,write,writev,pwrite64,pwritev,ftruncate,fsync,fdatasync,/^rename,/^unlink';
const SECTOR_BYTES = 512;

/** Changes that reach the disk at a sync, and before that perhaps. */
class Unsynced<Change> {
  pending: Change[] = [];

  /** A sync covers what was changed before it began. Returns what its end has to do. */
  beginSync(apply: (change: Change) => void, covered = [...this.pending]) {
    return () => {
      for (const change of covered) if (this.pending.includes(change)) apply(change);
      this.pending = this.pending.filter((change) => !covered.includes(change));
    };
  }
}

/** A write, or without bytes a new length. */
type FileChange = { at: number; bytes?: Buffer };

class Contents {
  room: Buffer;
  length: number;

  constructor(bytes: Buffer) {
    this.room = Buffer.from(bytes);
    this.length = bytes.length;
  }

  get bytes() {
    return this.room.subarray(0, this.length);
  }

  apply({ at, bytes }: FileChange) {
    const end = at + (bytes?.length ?? 0);
    if (end > this.room.length) this.room = Buffer.concat([this.room], 2 * end);
    if (bytes) this.room.set(bytes, at);
    else this.room.fill(0, at);
    this.length = bytes ? Math.max(this.length, end) : at;
  }
}

class File extends Unsynced<FileChange> {
  readonly synced: Contents;

  constructor(bytes: Buffer = Buffer.alloc(0)) {
    super();
    this.synced = new Contents(bytes);
  }

  afterCut(random: Random) {
    const contents = new Contents(this.synced.bytes);
    for (const { at, bytes } of this.pending) {
      const fate = random.pick(['dropped', 'kept', 'torn']);
      if (fate === 'kept') contents.apply({ at, bytes });
      if (fate !== 'torn' || !bytes) continue;
      for (let start = 0, end = 0; start < bytes.length; start = end) {
        end = start + SECTOR_BYTES - ((at + start) % SECTOR_BYTES);
        if (random.oneIn(2)) contents.apply({ at: at + start, bytes: bytes.subarray(start, end) });
      }
    }
    return contents.bytes;
  }
}

const stringsIn = (text: string) =>
  text
    .split('"')
    .filter((_, index) => index % 2 === 1)
    .map((escaped) => Buffer.from(escaped.replaceAll('\\x', ''), 'hex'));

export class TracedDisk {
  /** The traced process may write to this file, to say how far it has come. */
  readonly progressFile: string;
  /** What it wrote there last. */
  progress = '';
  readonly #folder: string;
  readonly #traceFile: string;
  /** By path, as the process sees them and as the disk has them. */
  readonly #files = new Map<string, File>();
  readonly #syncedFiles = new Map<string, File | undefined>();
  readonly #names = new Unsynced<[path: string, file: File | undefined]>();
  readonly #opened = new Map<number, { path: string; file?: File; position: number; syncsWrites: boolean }>();

  /** Takes what is in the folder now as synced. */
  constructor(folder: string) {
    const scratch = folderWith();
    this.#folder = folder;
    this.#traceFile = join(scratch, 'trace');
    this.progressFile = join(scratch, 'progress');
    for (const path of NAMES.map((name) => join(folder, name)).filter(existsSync)) {
      this.#files.set(path, new File(readFileSync(path)));
      this.#syncedFiles.set(path, this.#files.get(path));
    }
  }

  /** Goes before the command to trace, which keeps the process id. */
  get launcher() {
    const paths = ['.', 'unfinished/data.mdb', ...NAMES].map((name) => join(this.#folder, name));
    const filters = [...paths, this.progressFile].flatMap((path) => ['-P', path]);
    const format = ['-qq', '-xx', '-s', String(2 ** 26), '-o', this.#traceFile];
    return ['strace', '-D', '-f', '--seccomp-bpf', '-e', `trace=${CALLS}`, ...format, ...filters];
  }

  /** Goes through the trace of a process that has ended. Yields when a call has begun, and when it has ended. */
  *replay() {
    const endByThread = new Map<string, ((result: number) => void) | undefined>();
    const lines = readFileSync(this.#traceFile, 'latin1').split('\n');
    const momentCount = 2 * lines.length;
    for (const line of lines) {
      const [head, thread, resumed, call] = /^(\d+) +(?:<\.\.\. (\w+) resumed>|(\w+)\()/.exec(line) ?? [];
      if (!head || !thread) continue;
      if (call) {
        endByThread.set(thread, this.#begin(call, line.slice(head.length)));
        yield { call, momentCount };
      }
      const result = /\) += (\d+)$/.exec(line.slice(-60))?.[1];
      if (result === undefined) continue;
      endByThread.get(thread)?.(Number(result));
      yield { call: (call ?? resumed) as string, momentCount };
    }
  }

  /** Fills `target` with what a power cut could leave at this point of the replay. */
  cutPower(target: string, random: Random) {
    const files = new Map([...this.#syncedFiles, ...this.#names.pending.filter(() => random.oneIn(2))]);
    for (const name of readdirSync(target)) rmSync(join(target, name), { recursive: true });
    for (const name of NAMES) {
      const file = files.get(join(this.#folder, name));
      if (file) writeFileSync(join(target, name), file.afterCut(random));
    }
  }

  #name(path: string, file: File | undefined) {
    if (file) this.#files.set(path, file);
    else this.#files.delete(path);
    this.#names.pending.push([path, file]);
  }

  /** Returns what is left to do if the call succeeds. */
  #begin(call: string, args: string): ((result: number) => void) | undefined {
    if (call === 'openat') return this.#open(String(stringsIn(args)[0]), args);
    if (/^(rename|unlink)/.test(call)) {
      const [from, to] = stringsIn(args).map(String) as [string, string?];
      if (to) this.#name(to, this.#files.get(from));
      return void this.#name(from, undefined);
    }
    const fd = Number.parseInt(args, 10);
    const opened = this.#opened.get(fd);
    if (!opened) return undefined;
    const { file, path } = opened;
    const lastNumber = Number(/, (\d+)(\)| <unfinished)[^,]*$/.exec(args.slice(-80))?.[1]);
    if (call === 'close') return void this.#opened.delete(fd);
    if (call === 'lseek') return (position) => Object.assign(opened, { position });
    if (path === this.progressFile) return void Object.assign(this, { progress: String(stringsIn(args)[0]) });
    if (!file) return this.#names.beginSync((name) => this.#syncedFiles.set(...name));
    const apply = (change: FileChange) => file.synced.apply(change);
    if (call.endsWith('sync')) return file.beginSync(apply);
    if (call === 'ftruncate') return void file.pending.push({ at: lastNumber });

    const bytes = Buffer.concat(stringsIn(args));
    const change = { at: call.startsWith('p') ? lastNumber : opened.position, bytes };
    if (!call.startsWith('p')) opened.position += bytes.length;
    file.pending.push(change);
    return opened.syncsWrites ? file.beginSync(apply, [change]) : undefined;
  }

  #open(path: string, flags: string) {
    if (flags.includes('O_CREAT') && !this.#files.has(path)) this.#name(path, new File());
    const file = this.#files.get(path);
    if (flags.includes('O_TRUNC')) file?.pending.push({ at: 0 });
    return (fd: number) => this.#opened.set(fd, { path, file, position: 0, syncsWrites: /O_D?SYNC/.test(flags) });
  }
}
