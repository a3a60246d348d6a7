import { expect, test } from 'vitest';
import { measureOriginMs, SystemClock } from '../../src/base/clock.ts';

const HOUR_MS = 3_600_000;

test.for([
  ['a step of the wall clock is reported, and no time passes', 0, [HOUR_MS]],
  ['the time that the machine sleeps passes, and is no step', HOUR_MS, []],
] as const)('%s', ([_, sleptMs, expectedSteps]) => {
  const machine = { monotonicMs: 1000, wallMs: 1000, uptimeMs: 50 };
  const clock = new SystemClock({
    monotonicMs: () => machine.monotonicMs,
    wallMs: () => machine.wallMs,
    uptimeMs: () => machine.uptimeMs,
  });
  const steps: number[] = [];
  clock.onWallStep((stepMs) => steps.push(stepMs));
  Object.assign(machine, { wallMs: 1000 + HOUR_MS, uptimeMs: 50 + sleptMs });
  expect([clock.now(), clock.wallNow(), steps]).toEqual([1000 + sleptMs, 1000 + HOUR_MS, expectedSteps]);
});

test.for([0, 1, 2, 3, 4, 5])(
  'a process that is held up after reading %i of the clocks finds their true origin',
  (heldAfter) => {
    let [elapsedMs, readings] = [0, 0];
    const read = (originMs: number) => () => {
      const timeMs = originMs + elapsedMs;
      if (readings++ === heldAfter) elapsedMs += 10;
      return timeMs;
    };
    expect(measureOriginMs(read(HOUR_MS), read(0))).toBe(HOUR_MS);
  },
);
