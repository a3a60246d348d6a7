import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.DefaultConsumer;
import com.rabbitmq.client.Envelope;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

/**
 * One producer and one consumer on the broker at AMQP_URL. Prints the number of deliveries after the warm-up, after
 * the measured time and when every message has arrived; any other line is a fault.
 */
public class JavaLoad {
  private static final int STALL_SECONDS = 60;

  public static void main(String[] args) throws Exception {
    String queue = args[0];
    byte[] sent = new byte[Integer.parseInt(args[1])];
    int prefetch = Integer.parseInt(args[2]);
    int window = Integer.parseInt(args[3]);
    new Random().nextBytes(sent);
    byte[] expected = sent.clone();
    Semaphore room = new Semaphore(window);
    AtomicLong delivered = new AtomicLong();

    ConnectionFactory factory = new ConnectionFactory();
    factory.setUri(System.getenv("AMQP_URL"));
    factory.setAutomaticRecoveryEnabled(false);
    try (Connection producer = factory.newConnection(); Connection consumer = factory.newConnection()) {
      Channel receiving = consumer.createChannel();
      receiving.basicQos(prefetch);
      receiving.basicConsume(queue, false, new DefaultConsumer(receiving) {
        @Override
        public void handleDelivery(String tag, Envelope envelope, AMQP.BasicProperties properties, byte[] body)
            throws IOException {
          long sequence = delivered.getAndIncrement();
          ByteBuffer.wrap(expected).putLong(sequence);
          if (!Arrays.equals(body, expected)) fail("message " + sequence + " is lost, doubled or damaged");
          receiving.basicAck(envelope.getDeliveryTag(), false);
          room.release();
        }
      });

      Channel sending = producer.createChannel();
      long published = 0;
      for (String seconds : new String[] {args[4], args[5]}) {
        long end = System.nanoTime() + (long) (Double.parseDouble(seconds) * 1e9);
        while (System.nanoTime() < end) {
          acquire(room, 1);
          ByteBuffer.wrap(sent).putLong(published++);
          sending.basicPublish("", queue, null, sent);
        }
        System.out.println(delivered.get());
      }
      acquire(room, window);
    }
    System.out.println(delivered.get());
  }

  private static void acquire(Semaphore room, int count) throws InterruptedException {
    if (!room.tryAcquire(count, STALL_SECONDS, TimeUnit.SECONDS)) fail("lost or stalled: messages did not arrive");
  }

  private static void fail(String reason) {
    System.out.println(reason);
    System.exit(1);
  }
}
