import com.rabbitmq.client.*;
import java.io.IOException;
import java.util.*;
import java.util.concurrent.*;

/** A connection with automatic recovery, a channel, and names that are removed at the end. */
abstract class Scenario implements AutoCloseable {
  static final long PATIENCE_MS = 20_000;

  final ConnectionFactory factory = new ConnectionFactory();
  private final List<String> names = new ArrayList<>();
  Connection connection;
  Channel channel;

  void open(String url) throws Exception {
    factory.setUri(url);
    factory.setNetworkRecoveryInterval(100);
    connection = factory.newConnection();
    channel = connection.createChannel();
  }

  @Override
  public void close() throws Exception {
    connection.abort();
    try (Connection cleaner = factory.newConnection()) {
      Channel cleaning = cleaner.createChannel();
      for (String name : names) {
        cleaning.queueDelete(name);
        cleaning.exchangeDelete(name);
      }
    }
  }

  String name() {
    String name = "java-" + UUID.randomUUID();
    names.add(name);
    return name;
  }

  String queue(Map<String, Object> arguments) throws IOException {
    return channel.queueDeclare(name(), true, false, false, arguments).getQueue();
  }

  String exchange(String type, Map<String, Object> arguments) throws IOException {
    String name = name();
    channel.exchangeDeclare(name, type, true, false, arguments);
    return name;
  }

  void publish(String exchange, String key, String body) throws IOException {
    channel.basicPublish(exchange, key, true, MessageProperties.PERSISTENT_TEXT_PLAIN, body.getBytes());
  }

  static BlockingQueue<Delivery> consume(Channel on, String queue, boolean autoAck) throws IOException {
    BlockingQueue<Delivery> deliveries = new LinkedBlockingQueue<>();
    on.basicConsume(queue, autoAck, (tag, delivery) -> deliveries.add(delivery), tag -> {});
    return deliveries;
  }

  /** Collects returns as "code text body". */
  List<String> returns() {
    List<String> returned = new CopyOnWriteArrayList<>();
    channel.addReturnListener(
        (code, text, exchange, key, properties, body) -> returned.add(code + " " + text + " " + new String(body)));
    return returned;
  }

  List<String> drain(String queue) throws IOException {
    List<String> bodies = new ArrayList<>();
    for (GetResponse got; (got = channel.basicGet(queue, true)) != null; ) bodies.add(new String(got.getBody()));
    return bodies;
  }

  static Delivery next(BlockingQueue<Delivery> deliveries) throws InterruptedException {
    return Objects.requireNonNull(deliveries.poll(PATIENCE_MS, TimeUnit.MILLISECONDS), "no delivery came");
  }

  static String nextBody(BlockingQueue<Delivery> deliveries) throws InterruptedException {
    return new String(next(deliveries).getBody());
  }

  /** The reply code of a passive declare on a new channel. */
  static int lookUp(Connection on, String queue) throws Exception {
    try {
      on.createChannel().queueDeclarePassive(queue);
      return 200;
    } catch (IOException refusal) {
      return ((AMQP.Channel.Close) ((ShutdownSignalException) refusal.getCause()).getReason()).getReplyCode();
    }
  }

  /** Restarts the broker and waits until the client has recovered by itself. */
  void restartBroker(String signal) throws Exception {
    CompletableFuture<Void> recovered = new CompletableFuture<>();
    ((Recoverable) connection).addRecoveryListener(new RecoveryListener() {
      public void handleRecovery(Recoverable recoverable) {
        recovered.complete(null);
      }

      public void handleRecoveryStarted(Recoverable recoverable) {}
    });
    System.out.println("restart " + signal);
    Runner.INPUT.readLine();
    recovered.get(PATIENCE_MS, TimeUnit.MILLISECONDS);
  }

  static List<String> numbered(int count) {
    return java.util.stream.IntStream.range(0, count).mapToObj(String::valueOf).toList();
  }

  static void assertEquals(Object expected, Object actual) {
    if (!Objects.equals(expected, actual)) throw new AssertionError("expected " + expected + " but got " + actual);
  }
}
