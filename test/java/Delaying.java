import com.rabbitmq.client.*;
import java.util.*;
import java.util.concurrent.*;

class Delaying extends Scenario {
  void expiryIntoDeadLetterQueue() throws Exception {
    String orders = exchange("fanout", null);
    String timeouts = exchange("direct", null);
    String waiting =
        queue(Map.of("x-message-ttl", 50, "x-dead-letter-exchange", timeouts, "x-dead-letter-routing-key", "late"));
    String late = queue(null);
    channel.queueBind(waiting, orders, "");
    channel.queueBind(late, timeouts, "late");
    publish(orders, "placed", "order");

    Delivery letter = next(consume(channel, late, true));
    assertEquals("order late", new String(letter.getBody()) + " " + letter.getEnvelope().getRoutingKey());
    Map<?, ?> death = (Map<?, ?>) ((List<?>) letter.getProperties().getHeaders().get("x-death")).get(0);
    assertEquals(
        List.of("expired", waiting, orders, "[placed]"),
        List.of("reason", "queue", "exchange", "routing-keys").stream().map(key -> death.get(key).toString()).toList());
    assertEquals(1L, death.get("count"));
    assertEquals(Date.class, death.get("time").getClass());
  }

  void tieredDelayQueues() throws Exception {
    String tiers = exchange("direct", null);
    String due = queue(null);
    for (int delayMs : List.of(20, 200, 3_600_000)) {
      String tier = queue(Map.of("x-message-ttl", delayMs, "x-dead-letter-exchange", "", "x-dead-letter-routing-key", due));
      channel.queueBind(tier, tiers, "delay." + delayMs);
    }
    BlockingQueue<Delivery> deliveries = consume(channel, due, true);
    // In one transaction, so that a pause between the publishes cannot change the order.
    channel.txSelect();
    for (String key : List.of("delay.3600000", "delay.200", "delay.20")) publish(tiers, key, key);
    channel.txCommit();
    assertEquals(List.of("delay.20", "delay.200"), List.of(nextBody(deliveries), nextBody(deliveries)));
  }
}
