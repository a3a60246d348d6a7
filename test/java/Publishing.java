import com.rabbitmq.client.*;
import java.util.*;
import java.util.concurrent.*;

class Publishing extends Scenario {
  void returnListener() throws Exception {
    List<String> returned = returns();
    channel.confirmSelect();
    publish("", queue(null), "routed");
    publish(exchange("direct", null), "unbound", "lost");
    channel.waitForConfirmsOrDie(PATIENCE_MS);
    assertEquals(List.of("312 NO_ROUTE lost"), returned);
  }

  void alternateExchange() throws Exception {
    List<String> returned = returns();
    String alternate = name();
    String exchange = exchange("direct", Map.of("alternate-exchange", alternate));
    String caught = queue(null);
    channel.confirmSelect();
    publish(exchange, "key", "missing");
    channel.exchangeDeclare(alternate, "fanout");
    publish(exchange, "key", "unbound");
    channel.queueBind(caught, alternate, "");
    publish(exchange, "key", "present");
    channel.waitForConfirmsOrDie(PATIENCE_MS);
    assertEquals(List.of("312 NO_ROUTE missing", "312 NO_ROUTE unbound"), returned);
    assertEquals(List.of("present"), drain(caught));
  }

  void transactions() throws Exception {
    String queue = queue(null);
    channel.txSelect();
    publish("", queue, "rolled back");
    channel.txRollback();
    publish("", queue, "committed");
    assertEquals(List.of(), drain(queue));
    channel.txCommit();

    channel.basicAck(channel.basicGet(queue, false).getEnvelope().getDeliveryTag(), false);
    channel.txRollback();
    channel.basicRecover();
    assertEquals(List.of("committed"), drain(queue));
  }

  void singleAndBatchConfirms() throws Exception {
    String queue = queue(Map.of("x-max-length", 100, "x-overflow", "reject-publish"));
    channel.confirmSelect();
    for (int index = 0; index < 100; index++) {
      publish("", queue, String.valueOf(index));
      if (index < 5 || index % 20 == 19) assertEquals(true, channel.waitForConfirms(PATIENCE_MS));
    }
    publish("", queue, "one too many");
    assertEquals(false, channel.waitForConfirms(PATIENCE_MS));
    assertEquals(numbered(100), drain(queue));
  }

  void asynchronousConfirms() throws Exception {
    String queue = queue(null);
    NavigableSet<Long> outstanding = new ConcurrentSkipListSet<>();
    List<String> faults = new CopyOnWriteArrayList<>();
    channel.confirmSelect();
    channel.addConfirmListener(
        (tag, multiple) -> {
          if (!outstanding.remove(tag)) faults.add("second ack of " + tag);
          if (multiple) outstanding.headSet(tag).clear();
        },
        (tag, multiple) -> faults.add("nack of " + tag));
    for (String body : numbered(1000)) {
      outstanding.add(channel.getNextPublishSeqNo());
      publish("", queue, body);
    }
    channel.waitForConfirmsOrDie(PATIENCE_MS);
    assertEquals(List.of(), faults);
    assertEquals(Set.of(), outstanding);
    assertEquals(1000L, channel.messageCount(queue));
  }
}
