import com.rabbitmq.client.*;
import java.util.*;
import java.util.concurrent.*;

class Consuming extends Scenario {
  void rpc() throws Exception {
    String requests = queue(null);
    Channel server = connection.createChannel();
    server.basicConsume(requests, true, (tag, request) -> {
      AMQP.BasicProperties asked = request.getProperties();
      AMQP.BasicProperties answer = new AMQP.BasicProperties.Builder().correlationId(asked.getCorrelationId()).build();
      server.basicPublish("", asked.getReplyTo(), answer, new String(request.getBody()).toUpperCase().getBytes());
    }, tag -> {});

    for (String replyTo : List.of(channel.queueDeclare().getQueue(), "amq.rabbitmq.reply-to")) {
      BlockingQueue<Delivery> replies = consume(channel, replyTo, true);
      AMQP.BasicProperties ask = new AMQP.BasicProperties.Builder().replyTo(replyTo).correlationId("call-1").build();
      channel.basicPublish("", requests, ask, "ping".getBytes());
      Delivery reply = next(replies);
      assertEquals("call-1 PING", reply.getProperties().getCorrelationId() + " " + new String(reply.getBody()));
    }
  }

  void getAndConsume() throws Exception {
    String queue = queue(null);
    assertEquals(null, channel.basicGet(queue, false));
    for (String body : numbered(3)) publish("", queue, body);
    GetResponse got = channel.basicGet(queue, false);
    assertEquals("0", new String(got.getBody()));
    BlockingQueue<Delivery> deliveries = consume(channel, queue, false);
    assertEquals(List.of("1", "2"), List.of(nextBody(deliveries), nextBody(deliveries)));
    assertEquals(null, channel.basicGet(queue, false));

    channel.basicReject(got.getEnvelope().getDeliveryTag(), true);
    Delivery again = next(deliveries);
    assertEquals("0 true", new String(again.getBody()) + " " + again.getEnvelope().isRedeliver());
  }

  void takingTurns() throws Exception {
    String queue = queue(null);
    List<BlockingQueue<Delivery>> workers =
        List.of(consume(connection.createChannel(), queue, true), consume(connection.createChannel(), queue, true));
    for (String body : numbered(10)) publish("", queue, body);
    for (int index = 0; index < 10; index++) assertEquals(String.valueOf(index), nextBody(workers.get(index % 2)));
  }

  void exclusiveQueue() throws Exception {
    Connection owner = factory.newConnection();
    String queue = owner.createChannel().queueDeclare().getQueue();
    assertEquals(List.of(200, 405), List.of(lookUp(owner, queue), lookUp(connection, queue)));
    owner.close();
    awaitDeletion(queue);
  }

  void autoDeleteQueue() throws Exception {
    String queue = channel.queueDeclare(name(), false, false, true, null).getQueue();
    String first = channel.basicConsume(queue, new DefaultConsumer(channel));
    String second = channel.basicConsume(queue, new DefaultConsumer(channel));
    channel.basicCancel(first);
    assertEquals(200, lookUp(connection, queue));
    channel.basicCancel(second);
    awaitDeletion(queue);
  }

  /** RabbitMQ deletes such queues a moment after it answers. */
  private void awaitDeletion(String queue) throws Exception {
    for (int attempt = 0; attempt < 100; attempt++) if (lookUp(connection, queue) == 404) return;
    throw new AssertionError(queue + " is still there");
  }
}
