import { type BrokerSettings, DEFAULT_SETTINGS } from '../model/broker-settings.ts';
import type { ServerConfig } from './config/server-config.ts';

/**
 * Beside start-up definitions, RabbitMQ makes no default user, so no set-up counts on one being reachable. Leveret makes
 * one if it is named, or if the definitions have no users. While its password is `guest`, it stays on this machine,
 * whatever `loopback_users` says, and also at a later start without the definitions.
 */
export function firstUserSettings(
  config: ServerConfig,
  definedUsers: readonly string[] | undefined,
): Partial<BrokerSettings> {
  if (!definedUsers) return {};
  const { defaultUser, defaultPassword, loopbackUsers } = { ...DEFAULT_SETTINGS, ...config };
  const isConfined = defaultPassword === DEFAULT_SETTINGS.defaultPassword && !definedUsers.includes(defaultUser);
  return {
    seedDefaults: config.seedDefaults ?? (config.defaultUser !== undefined || definedUsers.length === 0),
    confinesDefaultUser: isConfined,
    // For a default user that the store had before it was given definitions.
    loopbackUsers: isConfined ? [...loopbackUsers, defaultUser] : loopbackUsers,
  };
}
