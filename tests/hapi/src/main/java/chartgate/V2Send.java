package chartgate;

import ca.uhn.hl7v2.util.Terser;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;

/**
 * {@code run v2-send PORT FILE}: sends each line of a UTF-8 file over one connection, and prints MSA-1, a tab and
 * MSA-2 of each ACK. Fails at the first message that HAPI cannot parse or that gets no ACK with its control id.
 */
public final class V2Send {
  public static void main(String[] args) {
    try {
      // Not readAllLines, which would also split at the CR after each segment.
      send(Integer.parseInt(args[0]), Files.readString(Path.of(args[1])).split("\n"));
      System.exit(0);
    } catch (Exception failure) {
      failure.printStackTrace();
      System.exit(1);
    }
  }

  private static void send(int port, String[] messages) throws Exception {
    var context = V2.context();
    try (var connection = context.newClient("127.0.0.1", port, false)) {
      var initiator = connection.getInitiator();
      initiator.setTimeout(30, TimeUnit.SECONDS);
      for (var message : messages) {
        if (!message.isEmpty()) {
          var ack = new Terser(initiator.sendAndReceive(context.getPipeParser().parse(message)));
          System.out.println(ack.get("/MSA-1") + "\t" + ack.get("/MSA-2"));
        }
      }
    }
  }
}
