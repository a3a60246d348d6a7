import { readFileSync, writeFileSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { Command, InvalidArgumentError } from 'commander';
import type { Outcome } from './figures.ts';
import { toSvg } from './report/chart.ts';
import { toMarkdown } from './report/markdown.ts';
import { formatNumber, summarize } from './report/summary.ts';
import { runScenario } from './scenario.ts';
import { describeScenarios, selectScenarios } from './scenarios/index.ts';
import { parseTarget, TARGET_HELP, type Target } from './target.ts';

interface Options {
  readonly scenarios: string;
  readonly rounds: number;
  readonly seconds: number;
  readonly warmup: number;
  readonly scale: number;
  readonly json?: string;
  readonly chart?: string;
  readonly from?: readonly string[];
  readonly list?: boolean;
}

function positive(text: string): number {
  const value = Number(text);
  if (!Number.isFinite(value) || value <= 0) throw new InvalidArgumentError('It must be a number above 0.');
  return value;
}

function parseTargets(texts: readonly string[]): Target[] {
  const targets = (texts.length > 0 ? texts : ['leveret']).map(parseTarget);
  if (new Set(targets.map(({ name }) => name)).size < targets.length) throw new Error('two targets have the same name');
  return targets;
}

function describeOutcome({ scenario, target, figures: [figure], notes, error }: Outcome): string {
  const headline = figure ? `${formatNumber(figure.value)} ${figure.name}` : notes.join('; ');
  return `${scenario} on ${target}: ${error === undefined ? headline : `FAILED: ${error}`}`;
}

function save(file: string, outcomes: readonly Outcome[]): void {
  const machine = { cpu: cpus()[0]?.model, cores: cpus().length, memoryBytes: totalmem(), node: process.version };
  writeFileSync(file, `${JSON.stringify({ machine, outcomes }, undefined, 2)}\n`);
}

function load(file: string): Outcome[] {
  const { outcomes } = JSON.parse(readFileSync(file, 'utf8').trim());
  if (!Array.isArray(outcomes)) throw new Error(`${file} was not written by --json`);
  return outcomes;
}

async function measure(targets: readonly Target[], options: Options): Promise<Outcome[]> {
  const scenarios = selectScenarios(options.scenarios, options.scale);
  const timing = { seconds: options.seconds, warmupSeconds: options.warmup };
  // An interrupted run still removes its broker, folder and queues.
  const interrupt = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => interrupt.abort());

  const outcomes: Outcome[] = [];
  for (let round = 0; round < options.rounds; round++) {
    const first = round % targets.length; // Each round another target goes first.
    for (const scenario of scenarios) {
      for (const target of [...targets.slice(first), ...targets.slice(0, first)]) {
        const startMs = performance.now();
        const outcome = await runScenario(scenario, target, timing, interrupt.signal);
        if (interrupt.signal.aborted) {
          process.exitCode = 1;
          return outcomes;
        }
        outcomes.push(outcome);
        if (options.json) save(options.json, outcomes);
        const tookSeconds = Math.round((performance.now() - startMs) / 1000);
        console.error(`round ${round + 1}, ${tookSeconds} s, ${describeOutcome(outcome)}`);
      }
    }
  }
  return outcomes;
}

async function main(targets: readonly string[], options: Options): Promise<void> {
  if (options.list) return console.log(describeScenarios());
  const outcomes = options.from?.flatMap(load) ?? (await measure(parseTargets(targets), options));
  const summary = summarize(outcomes);
  console.log(toMarkdown(summary));
  if (options.chart) writeFileSync(options.chart, toSvg(summary));
  if (outcomes.some((outcome) => outcome.error !== undefined)) process.exitCode = 1;
}

const program = new Command('npm run bench --')
  .description('Measures AMQP 0-9-1 brokers side by side, and checks that every message arrives once and whole.')
  .argument('[targets...]', "the brokers (default: this checkout's)")
  .option('-s, --scenarios <list>', 'names or groups, with commas; NAME:N sets a size', 'core')
  .option('--list', 'describe the scenarios and their groups')
  .option('--rounds <count>', 'runs of each scenario on each target', positive, 3)
  .option('--seconds <seconds>', 'measured time of a run', positive, 5)
  .option('--warmup <seconds>', 'unmeasured time before it', positive, 1)
  .option('--scale <factor>', 'multiplies the default sizes', positive, 1)
  .option('--json <file>', 'write every run as JSON')
  .option('--chart <file>', 'draw the ratios of the rates as SVG')
  .option('--from <files...>', 'report on earlier JSON files and measure nothing')
  .addHelpText('after', `\n${TARGET_HELP}\n\nExample: npm run bench -- rabbitmq=amqp://127.0.0.1:5672,pid=4242 leveret`)
  .action(main);

await program.parseAsync().catch((error: Error) => program.error(`error: ${error.message}`));
