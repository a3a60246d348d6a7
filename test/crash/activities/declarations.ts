import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { type Activity, repeat } from '../activity.ts';
import { type Client, idOf, publish, send } from '../client.ts';

/** Of an exchange and a queue that share a name. */
interface State {
  readonly exchange: boolean;
  readonly queue: boolean;
  readonly bound: boolean;
  readonly messages: readonly string[];
}

const NOTHING: State = { exchange: false, queue: false, bound: false, messages: [] };

async function observe(client: Client, name: string): Promise<State> {
  const exchange = await client.exists('checkExchange', name);
  const queue = await client.exists('checkQueue', name);
  const channel = await client.confirmChannel();
  if (exchange) await publish(channel, name, '', 'probe', { persistent: false });
  const ids = queue ? (await client.drain(name)).map(idOf) : [];
  await channel.deleteQueue(name);
  await channel.deleteExchange(name);
  return { exchange, queue, bound: ids.includes('probe'), messages: ids.filter((id) => id !== 'probe') };
}

/** Declares, binds, fills, purges and deletes. What is found is the state before or after the unanswered request. */
export function declarations(prefix: string): Activity {
  const possibleStates = new Map<string, State[]>();
  let answered = 0;
  return {
    queues: {},

    async run(client, random) {
      const walk = async (name: string) => {
        let state = NOTHING;
        const step = async (change: Partial<State>, request: () => Promise<unknown>) => {
          possibleStates.set(name, [state, { ...state, ...change }]);
          await request();
          state = { ...state, ...change };
          possibleStates.set(name, [state]);
          answered++;
        };
        possibleStates.set(name, [state]);
        const channel = await client.confirmChannel();
        const fill = () => {
          const id = `${name}#${answered}`;
          return step({ messages: [...state.messages, id] }, () => publish(channel, '', name, id));
        };
        await repeat(1, async () => {
          if (!state.exchange) await step({ exchange: true }, () => channel.assertExchange(name, 'fanout'));
          if (!state.queue) await step({ queue: true }, () => channel.assertQueue(name));
          if (!state.bound) await step({ bound: true }, () => channel.bindQueue(name, name, ''));
          for (let count = random.below(4); count > 0; count--) await fill();
          send(channel, '', name, 'transient', { persistent: false });
          await random.pick([
            () => step({ messages: [] }, () => channel.purgeQueue(name)),
            () => step({ bound: false }, () => channel.unbindQueue(name, name, '')),
            () => step({ exchange: false, bound: false }, () => channel.deleteExchange(name)),
            () => step({ queue: false, bound: false, messages: [] }, () => channel.deleteQueue(name)),
          ])();
        });
      };
      await Promise.all([0, 1, 2].map(() => walk(`${prefix}.${possibleStates.size}`)));
    },

    async audit(client) {
      const check = async ([name, possible]: [string, State[]]) => {
        const found = await observe(client, name);
        const isPossible = possible.some((state) => isDeepStrictEqual(state, found));
        assert(isPossible, `${name} is ${JSON.stringify(found)}, not one of ${JSON.stringify(possible)}`);
      };
      await Promise.all([...possibleStates].map(check));
      return answered;
    },
  };
}
