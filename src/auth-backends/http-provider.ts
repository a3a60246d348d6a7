import { AUTH_DEFAULTS, type HttpConfig, type HttpQuestion } from './config.ts';
import type { Account, AccountOrRefusal, LoginAttempt, Provider, Question } from './remote/provider.ts';
import { displayUrl, type WebClient } from './web-client.ts';

const FORM = { 'content-type': 'application/x-www-form-urlencoded' };

/** RabbitMQ's HTTP backend: four questions, each answered with `allow` or `deny`. */
export class HttpProvider implements Provider {
  readonly name = 'http';
  readonly maxConnections: number = AUTH_DEFAULTS.maxConnections;
  readonly restrictsTopics = true;
  readonly timeoutMs: number;
  private readonly config: HttpConfig;
  private readonly client: WebClient;

  constructor(config: HttpConfig, client: WebClient) {
    this.config = config;
    this.client = client;
    this.timeoutMs = config.timeoutMs ?? AUTH_DEFAULTS.httpTimeoutMs;
  }

  async logIn({ username, password, isChecked }: LoginAttempt, signal: AbortSignal): Promise<AccountOrRefusal> {
    // Many services take a missing or empty password for a login by certificate.
    if (password === '') return { refusal: 'the password is empty' };
    const tags = await this.ask('user', password === undefined ? { username } : { username, password }, signal);
    // As in RabbitMQ, a service that only grants rights gives no tags.
    return tags ? { account: { name: username, tags: isChecked ? [] : tags } } : { refusal: 'the service denied it' };
  }

  async allows({ name: username, tags }: Account, question: Question, signal: AbortSignal): Promise<boolean> {
    const fields = { username, ...question, tags: tags.join(' ') } as Record<string, string>;
    if (question.resource !== 'topic') {
      return (await this.ask(question.resource ? 'resource' : 'vhost', fields, signal)) !== undefined;
    }
    const { vhost, client_id: clientId } = question;
    const variables = {
      'variable_map.username': username,
      'variable_map.vhost': vhost,
      ...(clientId !== undefined && { 'variable_map.client_id': clientId }),
    };
    return (await this.ask('topic', { ...fields, ...variables }, signal)) !== undefined;
  }

  /** Gives the words after `allow`, or undefined for `deny`. */
  private async ask(
    question: HttpQuestion,
    fields: Record<string, string>,
    signal: AbortSignal,
  ): Promise<string[] | undefined> {
    const { method = 'GET', [`${question}Url` as const]: address = AUTH_DEFAULTS.httpUrl(question) } = this.config;
    const url = new URL(address);
    const form = new URLSearchParams(fields).toString();
    if (method === 'GET') url.search = url.search ? `${url.search}&${form}` : form;
    const request = method === 'GET' ? { url } : { url, method, headers: FORM, body: form };
    const { status, body } = await this.client.send(request, signal);
    if (status !== 200 && status !== 201) throw new Error(`${displayUrl(url)} answered with status ${status}`);
    const [verdict, ...words] = body.trim().toLowerCase().split(/\s+/);
    if (verdict === 'deny') return undefined;
    if (verdict === 'allow') return words;
    // The answer is not quoted, since an error page may repeat the password.
    throw new Error(`${displayUrl(url)} answered neither "allow" nor "deny"`);
  }
}
