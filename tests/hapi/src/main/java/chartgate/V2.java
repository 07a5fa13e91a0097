package chartgate;

import ca.uhn.hl7v2.DefaultHapiContext;
import ca.uhn.hl7v2.HapiContext;
import ca.uhn.hl7v2.llp.MinLowerLayerProtocol;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;

/** The settings that the HL7 v2 sender and listener share. Validation is HAPI's default. */
final class V2 {
  static HapiContext context() throws IOException {
    useTemporaryHome();
    var context = new DefaultHapiContext();
    var respectMsh18 = true;
    var mllp = new MinLowerLayerProtocol(respectMsh18);
    mllp.setCharset(StandardCharsets.UTF_8);
    context.setLowerLayerProtocol(mllp);
    return context;
  }

  /**
   * HAPI counts control ids in an id_file in its home, by default the working directory. Setting another generator
   * is not enough: the ACK for an unparsable message ignores it.
   */
  private static void useTemporaryHome() throws IOException {
    var home = Files.createTempDirectory("hapi-v2");
    home.toFile().deleteOnExit();
    home.resolve("id_file").toFile().deleteOnExit();
    System.setProperty("hapi.home", home.toString());
  }
}
