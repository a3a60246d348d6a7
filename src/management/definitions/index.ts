export { type DefinitionsFile, readDefinitions } from './file.ts';
export { importDefinitions } from './import.ts';
