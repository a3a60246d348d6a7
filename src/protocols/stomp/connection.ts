import type { Client } from '../../broker/session/client.ts';
import { OrderedReplies } from '../../broker/session/ordered-replies.ts';
import type { Session } from '../../broker/session/session.ts';
import { encodeTable } from '../../codec/field-table.ts';
import { tableOf, textField } from '../../codec/field-values.ts';
import { DecodeError } from '../../codec/wire.ts';
import { AmqpError } from '../../model/errors.ts';
import { PRODUCT_VERSION } from '../../model/product.ts';
import type { StompSettings } from '../../model/protocol-settings.ts';
import type { ClientSocket } from '../transport/client-socket.ts';
import type { ProtocolServer } from '../transport/protocol-server.ts';
import { SessionConnection } from '../transport/session-connection.ts';
import { Commands } from './commands.ts';
import { type ConnectOptions, connectOptionsOf, credentialsOf, VERSIONS, vhostOf } from './connect.ts';
import { StompError } from './errors.ts';
import {
  encodeFrame,
  quoted,
  type StompFrame,
  StompFrameReader,
  type StompFrameSink,
  type StompHeaders,
} from './frames.ts';
import { Subscriptions } from './subscriptions.ts';

export interface StompHost extends ProtocolServer {
  readonly settings: StompSettings;
}

/** A page in a background tab gets few timers, so a client may miss two beats. */
const BEATS_OF_SILENCE = 3;
/** The broker beats early, so that a beat that is delayed still comes in time. */
const BEAT_SHARE = 0.75;
const CLIENT_PROPERTIES = encodeTable(tableOf({ product: textField('STOMP client') })).toString('base64');
const OPENING_COMMANDS = ['SEND', 'SUBSCRIBE', 'BEGIN'];
/** Stands among the receipts for the end of the connection. */
const GOODBYE = undefined;

/** One STOMP client, from its CONNECT to its close. */
export class StompConnection extends SessionConnection implements StompFrameSink {
  protected readonly protocolName = 'stomp';
  protected readonly reader: StompFrameReader = new StompFrameReader(this);
  private options: ConnectOptions = { version: '1.2', serverBeatMs: 0, clientBeatMs: 0, isImplicit: false };
  private commands: Commands | undefined = undefined;
  private receipts: OrderedReplies<string | typeof GOODBYE> | undefined = undefined;
  /** Of the frame that is being handled, for an ERROR about it. */
  private receiptId: string | undefined = undefined;
  private readonly host: StompHost;

  constructor(socket: ClientSocket, host: StompHost) {
    super(socket, host);
    this.host = host;
  }

  onFrame(frame: StompFrame): boolean {
    const { commands, client } = this;
    if (this.isClosing) return true;
    if (!commands || !client) return this.greet(frame);
    // A COMMIT does not wait for an alarm to end, since its acknowledgements may be what ends it.
    if (frame.command === 'SEND' && !this.mayPublish(client)) return false;
    this.receiptId = frame.headers.get('receipt');
    this.run(frame, commands, 0);
    return true;
  }

  /** `asked` counts the permissions that the frame has waited for. */
  private run(frame: StompFrame, commands: Commands, asked: number): void {
    try {
      const waiting = frame.command === 'DISCONNECT' ? this.disconnect() : commands.run(frame);
      if (waiting) this.hold(waiting, () => this.frameDone());
      else this.frameDone();
    } catch (error) {
      if (error instanceof StompError) {
        this.sendError(error.title, error.message);
        this.frameDone();
      } else {
        this.holdForAnswer(error, asked, this.run.bind(this, frame, commands));
      }
    }
  }

  protected override restore(handshake: string): void {
    this.options = JSON.parse(handshake);
  }

  protected override open(session: Session): void {
    const { settings } = this.host;
    const { version, serverBeatMs, clientBeatMs, isImplicit } = this.options;
    const subscriptions = new Subscriptions(
      session,
      this.outbox,
      version,
      settings,
      ({ title, message }, subscription) =>
        this.send('ERROR', { message: title, subscription, 'content-type': 'text/plain' }, message),
    );
    this.receipts = new OrderedReplies(session.vhost.store.committer, (receiptId) =>
      receiptId === GOODBYE ? this.end() : this.send('RECEIPT', { 'receipt-id': receiptId }),
    );
    this.commands = new Commands(session, subscriptions, this.receipts);
    this.reader.maxFrameBytes = settings.maxFrameBytes;
    this.reader.hasEscapes = version !== '1.0';
    if (!isImplicit) {
      const server = settings.hideServerInfo ? undefined : `Leveret/${PRODUCT_VERSION}`;
      this.send('CONNECTED', {
        server,
        session: subscriptions.sessionId,
        'heart-beat': `${serverBeatMs},${clientBeatMs}`,
        version,
      });
    }
    const beat = serverBeatMs > 0 ? (): void => this.outbox.addText('\n') : undefined;
    this.opened(BEATS_OF_SILENCE * clientBeatMs, BEAT_SHARE * serverBeatMs, beat);
  }

  protected override isRefusal(error: unknown): error is Error {
    return error instanceof StompError || error instanceof AmqpError || error instanceof DecodeError;
  }

  protected override silenceError(limitMs: number): Error {
    return new StompError('Missed heart-beats', `nothing has come from the client for ${limitMs} ms`);
  }

  protected override sendRefusal(error: Error, wasOpen: boolean): void {
    if (error instanceof StompError) this.sendError(error.title, error.message);
    else if (error instanceof DecodeError) this.sendError('Malformed frame', error.message);
    else this.sendError(wasOpen ? error.message.replace(/ - .*/s, '').toLowerCase() : 'Bad CONNECT', error.message);
  }

  protected override release(client: Client): void {
    client.end();
  }

  /**
   * Any other first frame closes the connection. So a page cannot send frames as the body of an HTTP request, whose
   * first line would be passed over as an unknown command.
   */
  private greet({ command, headers }: StompFrame): boolean {
    const isImplicit = this.host.settings.implicitConnect && OPENING_COMMANDS.includes(command);
    if (!isImplicit && command !== 'CONNECT' && command !== 'STOMP') {
      throw new StompError('Illegal command', `You must log in using CONNECT first, not ${quoted(command)}`);
    }
    this.connect(isImplicit ? new Map() : headers, isImplicit);
    return !isImplicit;
  }

  private connect(headers: StompHeaders, isImplicit: boolean): void {
    const { settings, broker } = this.host;
    const options = connectOptionsOf(headers, isImplicit);
    const credentials = credentialsOf(headers, this.socket, settings, broker);
    const request = {
      protocol: `STOMP ${options.version}`,
      vhost: vhostOf(headers, settings, broker),
      heartbeatSeconds: Math.round(options.clientBeatMs / 1000),
      clientProperties: CLIENT_PROPERTIES,
    };
    this.options = options;
    const refused = (): Error =>
      new StompError('Bad CONNECT', `Access refused for user ${quoted(credentials.username)}`);
    this.logIn(credentials, refused, (principal) =>
      this.enter(request, principal, credentials, () => JSON.stringify(options)),
    );
  }

  /** Its receipt vouches for all earlier frames. */
  private disconnect(): undefined {
    const { receipts, receiptId } = this;
    this.disconnected();
    this.cancelTimer();
    if (receiptId !== undefined) receipts?.add(receiptId, true);
    receipts?.add(GOODBYE, false);
  }

  private frameDone(): void {
    this.receiptId = undefined;
  }

  private sendError(title: string, detail: string): void {
    const headers = {
      message: title,
      'receipt-id': this.receiptId,
      'content-type': 'text/plain',
      version: VERSIONS.join(','),
    };
    this.send('ERROR', headers, detail);
  }

  private send(command: string, headers: Record<string, string | undefined>, body?: string): void {
    const frame = encodeFrame(command, headers, this.options.version, body);
    this.outbox.add(frame);
    this.countReply(frame.length);
  }
}
