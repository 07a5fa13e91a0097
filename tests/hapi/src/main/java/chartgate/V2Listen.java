package chartgate;

import ca.uhn.hl7v2.HL7Exception;
import ca.uhn.hl7v2.model.Message;
import ca.uhn.hl7v2.protocol.ReceivingApplication;
import ca.uhn.hl7v2.util.StandardSocketFactory;
import ca.uhn.hl7v2.util.Terser;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.SocketAddress;
import java.util.Map;

/**
 * {@code run v2-listen PORT}: HAPI's MLLP server on loopback. Prints its address when ready, then the structure, a
 * tab and the control id of each message it accepts.
 */
public final class V2Listen implements ReceivingApplication<Message> {
  public static void main(String[] args) throws IOException, InterruptedException {
    var socket = new LoopbackSocket(Integer.parseInt(args[0]));
    var context = V2.context();
    context.setSocketFactory(new StandardSocketFactory() {
      @Override
      public ServerSocket createServerSocket() {
        return socket;
      }
    });
    var server = context.newServer(socket.getLocalPort(), false);
    server.registerApplication(new V2Listen());
    // The socket already queues connections, and this line must come before any message's.
    System.out.println("127.0.0.1:" + socket.getLocalPort());
    server.startAndWait();
  }

  @Override
  public boolean canProcess(Message message) {
    return true;
  }

  @Override
  public Message processMessage(Message message, Map<String, Object> metadata) throws HL7Exception {
    try {
      var ack = message.generateACK();
      // Printed first, so whoever holds the ACK can count on the line.
      System.out.println(message.getClass().getSimpleName() + "\t" + new Terser(message).get("/MSH-10"));
      return ack;
    } catch (IOException failure) {
      throw new HL7Exception(failure);
    }
  }

  /** Bound from the start, and deaf to HAPI's own request to bind every interface. */
  private static final class LoopbackSocket extends ServerSocket {
    LoopbackSocket(int port) throws IOException {
      super.bind(new InetSocketAddress("127.0.0.1", port), 0);
    }

    @Override
    public void bind(SocketAddress everyInterface, int backlog) {}
  }
}
