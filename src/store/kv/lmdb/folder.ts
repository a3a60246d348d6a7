import {
  chmodSync,
  closeSync,
  constants,
  existsSync,
  fchownSync,
  fsyncSync,
  mkdirSync,
  openSync,
  promises,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import { SALVAGE_ADVICE, StoreUnusable } from '../engine.ts';
import { DataFile, LMDB_PAGE_BYTES, META_PAGES } from './data-file.ts';

const { tryLock } = createRequire(import.meta.url)('fs-native-extensions') as { tryLock(fd: number): boolean };

export const DATA_FILE = 'data.mdb';
export const PRIVATE_FOLDER = 0o700;
export const PRIVATE_FILE = 0o600;
/** Where a new data file is filled before it takes its name. */
export const WORK_FOLDER = 'unfinished';
const LOCK_FILE = 'leveret.lock';
const READER_TABLE = { name: 'lock.mdb', bytes: 16_384 } as const;

/** What the lock file says. It tells a lost data file from one that a crash kept from being made. */
const CREATING = 'creating\n';
const CREATED = 'complete\n';

/** Start-up reads up to 512 MiB of leaves, which is all of them for about 80 GB of queued messages, and takes seconds. */
const LEAVES_CHECKED_AT_START = 32_768;

function syncPath(path: string): void {
  const fd = openSync(path, 'r');
  try {
    fsyncSync(fd);
  } finally {
    closeSync(fd);
  }
}

/** A new folder outlives a power cut only once the folders above it are synced, any of which may be new too. */
export function syncParents(path: string): void {
  for (let child = path; child !== dirname(child); child = dirname(child)) {
    try {
      syncPath(dirname(child));
    } catch (error) {
      // The broker has not made a folder that it may not read, or one on a file system that cannot sync.
      if (!['EACCES', 'EPERM', 'EINVAL', 'EROFS', 'ENOTSUP'].includes((error as NodeJS.ErrnoException).code ?? ''))
        throw error;
    }
  }
}

export async function syncToDisk(path: string): Promise<void> {
  const file = await promises.open(path);
  await file.sync().finally(() => file.close());
}

/** LMDB would make this file sparse and map it, and touching a hole on a full disk is a SIGBUS. */
function writeReaderTable(folder: string): void {
  const path = join(folder, READER_TABLE.name);
  rmSync(path, { force: true });
  writeFileSync(path, Buffer.alloc(READER_TABLE.bytes), { mode: PRIVATE_FILE });
}

/** Makes the files on which LMDB starts a new database. */
export function prepareNewDatabase(folder: string): void {
  writeEmptyDataFile(join(folder, DATA_FILE));
  writeReaderTable(folder);
}

/** Shows a full disk as an error of ours: LMDB does not survive one while it opens. */
function writeEmptyDataFile(path: string): void {
  writeFileSync(path, Buffer.alloc(META_PAGES * LMDB_PAGE_BYTES - 1), { mode: PRIVATE_FILE });
  writeFileSync(path, '');
}

/** Replaces the data file of `target` in one step that survives a crash. */
export async function moveDataFile(source: string, target: string): Promise<void> {
  await renameDataFile(source, target);
  await syncToDisk(target);
}

/** Until `target` has been synced, a power cut may bring the old file back. */
export async function renameDataFile(source: string, target: string): Promise<void> {
  await syncToDisk(join(source, DATA_FILE));
  await promises.rename(join(source, DATA_FILE), join(target, DATA_FILE));
}

export function unusableFolder(path: string, error: unknown): StoreUnusable {
  if (error instanceof StoreUnusable) return error;
  const { errno = 0, message, path: culprit = path } = error as NodeJS.ErrnoException;
  const [code, description] = getSystemErrorMap().get(errno) ?? [];
  const cause = code === undefined ? message : `${description} (${code}${culprit === path ? '' : ` on ${culprit}`})`;
  return new StoreUnusable(`cannot use the data folder ${path}: ${cause}`, { cause: error });
}

/** A data folder that this process holds alone, until `release`. LMDB itself would let two brokers share one. */
export class DataFolder {
  readonly path: string;
  readonly dataFile: string;
  /** Set by `openChecked` if the file has too many leaves to check. */
  hasUncheckedLeaves = false;
  private readonly lockFd: number;
  private readonly state: string;

  /** Makes the folder if it is not there. */
  static create(dataDir: string): DataFolder {
    const path = resolve(dataDir);
    mkdirSync(path, { recursive: true, mode: PRIVATE_FOLDER });
    // A folder that holds other things, or that was mounted for us by someone else, keeps its mode.
    if (readdirSync(path).length === 0 && statSync(path).uid === process.getuid?.()) chmodSync(path, PRIVATE_FOLDER);
    return new DataFolder(path);
  }

  static existing(dataDir: string): DataFolder {
    const path = resolve(dataDir);
    if (!existsSync(join(path, DATA_FILE))) throw new StoreUnusable(`there is no data file ${join(path, DATA_FILE)}`);
    const hadLockFile = existsSync(join(path, LOCK_FILE));
    const folder = new DataFolder(path);
    // A lock file that root has made would keep the data's owner out.
    const { uid, gid } = statSync(folder.dataFile);
    if (!hadLockFile && process.geteuid?.() === 0 && uid !== 0) fchownSync(folder.lockFd, uid, gid);
    return folder;
  }

  /** For a command that makes files anew, which under another user would be closed to the broker. */
  static owned(dataDir: string): DataFolder {
    const uid = statSync(join(dataDir, DATA_FILE), { throwIfNoEntry: false })?.uid;
    if (uid !== undefined && uid !== (process.geteuid?.() ?? uid)) {
      throw new StoreUnusable(
        `the data in ${resolve(dataDir)} belongs to the user with the id ${uid}: run this as that user`,
      );
    }
    return DataFolder.existing(dataDir);
  }

  private constructor(path: string) {
    this.path = path;
    this.dataFile = join(path, DATA_FILE);
    this.lockFd = openSync(join(path, LOCK_FILE), constants.O_RDWR | constants.O_CREAT, PRIVATE_FILE);
    if (!tryLock(this.lockFd)) {
      this.release();
      throw new StoreUnusable(`the data folder ${path} is in use by another broker`);
    }
    this.state = readFileSync(this.lockFd, 'latin1');
  }

  /** Refuses whatever would crash LMDB or look like an empty store to it, then calls `open`. */
  openChecked<T>(open: (path: string) => T): T {
    const fileBytes = statSync(this.dataFile, { throwIfNoEntry: false })?.size;
    if (fileBytes === undefined && this.state === CREATED) {
      throw new StoreUnusable(
        `the data file ${this.dataFile} is missing: restore it, or empty the folder to start anew`,
      );
    }
    // A file without a page beyond its headers holds no commit, whatever a power cut has left in those.
    if (fileBytes === undefined || (this.state === CREATING && fileBytes <= META_PAGES * LMDB_PAGE_BYTES)) {
      this.storeState(CREATING);
      writeEmptyDataFile(this.dataFile);
    } else {
      this.checkDataFile();
    }
    writeReaderTable(this.path);
    const opened = open(this.path);
    if (this.state !== CREATED) {
      syncPath(this.dataFile);
      syncPath(this.path);
      syncParents(this.path);
      this.storeState(CREATED);
    }
    return opened;
  }

  /** The state is on disk before the next step, which a power cut could otherwise keep without it. */
  private storeState(state: string): void {
    writeSync(this.lockFd, state, 0);
    fsyncSync(this.lockFd);
    syncPath(this.path);
  }

  private checkDataFile(): void {
    const fd = openSync(this.dataFile, 'r+');
    try {
      const file = new DataFile(fd);
      this.hasUncheckedLeaves = !file.checkTrees(LEAVES_CHECKED_AT_START);
      const [finding] = file.findings;
      if (finding === undefined) return;
      throw new StoreUnusable(`cannot use the data file ${this.dataFile}: ${finding}; ${SALVAGE_ADVICE}`);
    } finally {
      closeSync(fd);
    }
  }

  release(): void {
    closeSync(this.lockFd);
  }
}
