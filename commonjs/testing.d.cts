import type * as api from '../dist/testing/index.js' with { 'resolution-mode': 'import' };

export type * from '../dist/testing/index.js' with { 'resolution-mode': 'import' };
export declare const startTestBroker: typeof api.startTestBroker;
