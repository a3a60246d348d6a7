export type * from '../../management/api-types.ts';
