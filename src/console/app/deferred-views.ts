/** The views that the first page does without. They come in one file, when the first of them is opened. */
export { Definitions } from '../views/admin/definitions.tsx';
export { Policies } from '../views/admin/policies.tsx';
export { UserList, UserPage } from '../views/admin/users.tsx';
export { VhostList, VhostPage } from '../views/admin/vhosts.tsx';
export { Links } from '../views/links/links.tsx';
export { TopologyMap } from '../views/map/map.tsx';
export { Tail } from '../views/messages/tail.tsx';
