/** Whole messages in a row, byte for byte, as `import_from` hands them to the API. */
import { checkProperties } from '../codec/properties.ts';
import { WireReader, WireWriter } from '../codec/wire.ts';
import { Message } from './message.ts';

export function encodeBatch(messages: readonly Message[]): Buffer {
  const writer = new WireWriter(messages.reduce((bytes, { size }) => bytes + size + 8, 0));
  for (const message of messages) {
    writer.raw(message.addressBytes, message.addressStart, message.addressEnd);
    writer.section(() => writer.raw(message.propertyBytes, message.propertiesStart, message.propertiesEnd));
    writer.section(() => {
      const at = writer.claim(message.bodySize);
      message.copyBody(writer.bytes, at);
    });
  }
  return writer.finish();
}

/** The messages borrow the bytes. Throws a DecodeError. */
export function* decodeBatch(bytes: Buffer): Generator<Message> {
  for (const reader = new WireReader(bytes); !reader.atEnd; ) {
    const message = new Message();
    message.addressBytes = bytes;
    message.addressStart = reader.offset;
    reader.skip(reader.uint8());
    reader.skip(reader.uint8());
    message.addressEnd = reader.offset;
    message.setProperties(reader.longBytes());
    message.setBody(reader.longBytes());
    checkProperties(message, message);
    yield message;
  }
}
