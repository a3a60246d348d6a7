/** The components of the parameters that define links. */
export const SHOVEL = 'shovel';
export const UPSTREAM = 'federation-upstream';
export const UPSTREAM_SET = 'federation-upstream-set';
export const LINK_COMPONENTS: readonly string[] = [SHOVEL, UPSTREAM, UPSTREAM_SET];

/** The broker keeps its own notes under these. They are neither listed nor exported. */
export const SHOVEL_PROGRESS = 'shovel-progress';
export const LINK_BUFFER = 'link-buffer';
export const IMPORT_PROGRESS = 'import-progress';

/** The keys by which a policy federates a queue or an exchange. */
export const FEDERATION_KEYS = [UPSTREAM, UPSTREAM_SET, 'federation-upstream-pattern'] as const;
