import java.io.BufferedReader;
import java.io.InputStreamReader;

/**
 * Runs scenarios in one JVM. Each line of input names one, as `Class.method`, and is answered with `ok` or the failure.
 * A scenario may print `restart SIGNAL` meanwhile, and goes on at the next line of input.
 */
public class Runner {
  static final BufferedReader INPUT = new BufferedReader(new InputStreamReader(System.in));

  public static void main(String[] args) throws Exception {
    for (String line; (line = INPUT.readLine()) != null; ) {
      String[] name = line.split("\\.");
      try (Scenario scenario = (Scenario) Class.forName(name[0]).getDeclaredConstructor().newInstance()) {
        scenario.open(args[0]);
        scenario.getClass().getDeclaredMethod(name[1]).invoke(scenario);
      } catch (Exception failure) {
        failure.printStackTrace();
        System.out.println(String.valueOf(failure.getCause() == null ? failure : failure.getCause()).replace('\n', ' '));
        continue;
      }
      System.out.println("ok");
    }
  }
}
