import { z } from 'zod';

const patterns = { write: z.string(), read: z.string() };

export const permission = z.object({ user: z.string(), vhost: z.string(), configure: z.string(), ...patterns });

export const topicPermission = z.object({ user: z.string(), vhost: z.string(), exchange: z.string(), ...patterns });
