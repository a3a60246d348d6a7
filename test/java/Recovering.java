import com.rabbitmq.client.*;
import java.util.*;
import java.util.concurrent.*;

class Recovering extends Scenario {
  void automaticRecovery() throws Exception {
    String events = name();
    channel.exchangeDeclare(events, "fanout");
    String serverNamed = channel.queueDeclare().getQueue();
    String exclusive = channel.queueDeclare(name(), false, true, false, null).getQueue();
    List<BlockingQueue<Delivery>> subscribers = new ArrayList<>();
    for (String queue : List.of(serverNamed, exclusive)) {
      channel.queueBind(queue, events, "");
      subscribers.add(consume(channel, queue, true));
    }
    String jobs = queue(null);
    BlockingQueue<Delivery> worker = consume(channel, jobs, false);
    publish("", jobs, "unfinished");
    next(worker);

    restartBroker("SIGTERM");
    publish(events, "", "after");
    for (BlockingQueue<Delivery> subscriber : subscribers) assertEquals("after", nextBody(subscriber));
    Delivery again = next(worker);
    assertEquals("unfinished true", new String(again.getBody()) + " " + again.getEnvelope().isRedeliver());
  }

  void confirmedSurvivesKill() throws Exception {
    String queue = queue(null);
    channel.confirmSelect();
    for (String body : numbered(500)) publish("", queue, body);
    channel.waitForConfirmsOrDie(PATIENCE_MS);
    restartBroker("SIGKILL");
    assertEquals(numbered(500), drain(queue));
  }
}
