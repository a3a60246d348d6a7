// A vitest reporter for CI, where every outside program is installed and so no test has a reason to be skipped.
export default class FailOnSkip {
  onTestRunEnd(modules) {
    for (const module of modules) {
      for (const test of module.children.allTests('skipped')) {
        console.error(`Skipped: ${module.relativeModuleId} > ${test.fullName}`);
        process.exitCode = 1;
      }
    }
  }
}
